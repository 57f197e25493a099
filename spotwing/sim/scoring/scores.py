"""How well a simulated flight timed its valves and kept up with its frames."""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from edge.log.reader import FlightLog
from spotwing.sim.scenario import Scenario
from spotwing.sim.scoring.wetting import Pulse, landings
from spotwing.sim.world.truth import to_degrees, to_metres

SAME_PULSE_S = 0.1  # a real pulse with a longer gap to the planned one is another pulse

Figures = dict[str, Any]


def placement_errors_m(log: FlightLog, pulses: Sequence[Pulse], scenario: Scenario, zero_s: float) -> Iterator[float]:
    """Yield, for each edge that the flight planned, how far along the track from it the spray's edge landed."""
    rig, track, anchor = scenario.true_rig, scenario.track, log.anchor()
    if anchor is None:
        return
    delay_s, flight_origin = rig.valves.delay_ms / 1000, (anchor.latitude_deg, anchor.longitude_deg, 0.0)
    sections = [[pulse for pulse in pulses if pulse.section == index] for index in range(len(rig.boom.sections))]
    edges_s = [np.array([pulse[1:] for pulse in own]).reshape(-1, 2) for own in sections]
    matched = []
    for spray in (spray for tick in log.ticks() for spray in tick.finished):
        # Its pulse is the one that it overlaps most. A neighbour's edge says nothing of this one's.
        opens_s, closes_s = edges_s[spray.section].T - delay_s + zero_s
        overlaps_s = np.minimum(closes_s, spray.close_s) - np.maximum(opens_s, spray.open_s)
        section = rig.boom.sections[spray.section]
        for kind, planned_m in enumerate((spray.start_m, spray.end_m)):
            if planned_m is not None and overlaps_s.max(initial=-math.inf) > -SAME_PULSE_S:
                real_s = edges_s[spray.section][overlaps_s.argmax(), kind]
                matched.append((real_s, section.left_m + section.right_m, *planned_m))
            elif planned_m is not None:
                yield math.inf
    times_s, twice_right_m, north_m, east_m = np.reshape(matched, (-1, 4)).T
    wanted = to_metres(scenario.origin, *to_degrees(flight_origin, north_m + 1j * east_m))
    misses = landings(rig, track, times_s.tolist(), twice_right_m[:, None] / 2)[:, 0] - wanted
    for miss, state in zip(misses.tolist(), map(track, times_s.tolist()), strict=True):
        # The camera is as far off as the boom, so a receiver's slow error moves no spray off its weed.
        yield abs(((miss + state.fix_error) * cmath.rect(1, -math.atan2(state.east_m_s, state.north_m_s))).real)


def timing_figures(logs: Iterable[FlightLog], scenario: Scenario, zero_s: float) -> Figures:
    latencies_s: list[float] = []
    late_s: list[float] = []
    unlooked: list[tuple[float, float]] = []
    frames = dropped = commands = 0
    for log in logs:
        numbers = [look.number for look in log.looks()]
        frames += len(numbers)
        dropped += numbers[-1] - numbers[0] + 1 - len(numbers) if numbers else 0
        sent = 0
        for tick in log.ticks():
            latencies_s += [tick.time_s - exposed_s for exposed_s in tick.arrived]
            late_s.append(tick.late_s)
            sent = tick.commands
            if share := _covering(scenario, tick.time_s - zero_s):
                unlooked.append((1.0 if tick.hold else tick.unlooked_share, share))
        commands += sent
    return {
        "latency_p99_ms": 1000 * percentile(latencies_s, 99),
        "frames": frames,
        "frames_dropped": dropped,
        "valve_commands": commands,
        "looks_missed": sum(map(math.prod, unlooked)) / sum(share for _, share in unlooked) if unlooked else 1.0,
        "tick_late_p99_ms": 1000 * percentile(late_s, 99),
    }


def _covering(scenario: Scenario, time_s: float) -> float:
    """Return how much of the field goes by at this time, in proportion to other times."""
    if not scenario.over_field_s[0] <= time_s <= scenario.over_field_s[1]:
        return 0.0
    if not scenario.missions:
        return 1.0
    field, state = scenario.field, scenario.track(time_s)
    row, column = field.to_pixels(state.north_m, state.east_m)
    return math.hypot(state.north_m_s, state.east_m_s) * (0 <= row < field.length_px and 0 <= column < field.width_px)


def open_after_ms(pulses: Iterable[Pulse], fault_s: float, over_s: float) -> float:
    """Return the time from the fault until the last valve that opened before it was over had closed."""
    return 1000 * max([0.0, *(pulse.close_s - fault_s for pulse in pulses if pulse.open_s < over_s)])


def for_json(figures: Figures) -> Figures:
    """JSON has no infinity, but every parser reads this number as one."""
    return {name: msgspec.Raw(b"1e999") if value == math.inf else value for name, value in figures.items()}


def percentile(values: Sequence[float], percent: float) -> float:
    """Return a value that was measured, since interpolating next to an infinite one gives NaN."""
    return float(np.percentile(values, percent, method="higher")) if len(values) else math.nan
