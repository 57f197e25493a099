"""Scores a simulated flight against the truth."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pymap3d
from numpy.typing import NDArray

from edge.class_names import name_key
from edge.log.reader import FlightLog
from edge.rig.schema import Rig
from spotwing.sim.scoring.wetting import Pulse, landed
from spotwing.sim.world.field import UNSCORED, LabelledField
from spotwing.sim.world.truth import HOME, Track

CELL_M = 0.01
SAME_EDGE_S = 0.25  # a real edge further than this from the planned one is another edge

Figures = dict[str, float]


def step_px(field: LabelledField) -> int:
    return max(round(CELL_M / field.gsd_m), 1)


def weeds_hit(
    doses: NDArray[np.uint8], labels: NDArray[np.uint8], field: LabelledField, rig: Rig, crop: str | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return where the weeds are, and where they were wetted by a product that treats them."""
    names = [name_key(name) for name in field.classes]
    treats = [{name_key(name) for name in product.classes} for product in rig.products]
    if not any(name in classes for name in names for classes in treats):
        # The model's classes are not the field's, as with green: then any product suits any plant but the crop.
        treats = [set(names[1:]) - {name_key(crop or "")} for _ in treats]
    weed, hit = np.zeros(labels.shape, np.bool_), np.zeros(labels.shape, np.bool_)
    for index, name in enumerate(names):
        if own := [product for product, classes in enumerate(treats) if name in classes]:
            weed |= labels == index
            hit |= (labels == index) & doses[own].any(axis=0)
    return weed, hit


def ground_figures(doses: NDArray[np.uint8], field: LabelledField, rig: Rig, crop: str | None) -> Figures:
    """Return the shares of weed, ground and crop that were wetted. A share of nothing is NaN."""
    labels = field.sampled(step_px(field))[..., 3]
    weed, hit = weeds_hit(doses, labels, field, rig, crop)
    wetted, scored = np.logical_or.reduce(doses), labels != UNSCORED
    crop_at = np.isin(labels, [index for index, name in enumerate(field.classes) if name == crop])
    return {
        "weed_hit": _share(hit, weed),
        "area_sprayed": _share(wetted, scored),
        "product_used": sum(_share(dose > 0, scored) for dose in doses),
        "crop_sprayed": _share(wetted, crop_at),
        "dosed_twice": _share(doses.max(axis=0) > 1, scored),
    }


def placement_errors_m(
    log: FlightLog, pulses: Sequence[Pulse], rig: Rig, track: Track, zero_s: float
) -> Iterator[float]:
    """Yield, for each edge that the flight planned, how far along the track from it the spray's edge landed."""
    anchor, delay_s = log.anchor(), rig.valves.delay_ms / 1000
    if anchor is None:
        return
    sections = [[pulse for pulse in pulses if pulse.section == index] for index in range(len(rig.boom.sections))]
    edges_s = [np.array([pulse[1:] for pulse in own]).reshape(-1, 2) for own in sections]
    for spray in (spray for tick in log.ticks() for spray in tick.finished):
        for kind, (planned_s, planned_m) in enumerate(((spray.open_s, spray.start_m), (spray.close_s, spray.end_m))):
            if planned_m is None:
                continue
            gaps_s = np.abs(edges_s[spray.section][:, kind] - delay_s + zero_s - planned_s)
            if not gaps_s.size or gaps_s.min() > SAME_EDGE_S:
                yield math.inf
                continue
            real_s = edges_s[spray.section][gaps_s.argmin(), kind]
            degrees = pymap3d.ned2geodetic(*planned_m, 0.0, anchor.latitude_deg, anchor.longitude_deg, 0.0)
            wanted = pymap3d.geodetic2ned(*degrees[:2], 0.0, *HOME)[:2]
            miss = landed(rig.boom.sections[spray.section], rig, track, real_s).mean(axis=0) - wanted
            state = track(real_s)
            course_rad = math.atan2(state.east_m_s, state.north_m_s)
            yield abs(float(miss @ (math.cos(course_rad), math.sin(course_rad))))


def timing_figures(logs: Iterable[FlightLog], over_field_s: tuple[float, float]) -> Figures:
    latencies_s: list[float] = []
    late_s: list[float] = []
    unlooked: list[float] = []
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
            if over_field_s[0] <= tick.time_s <= over_field_s[1]:
                unlooked.append(1.0 if tick.hold else tick.unlooked_share)
        commands += sent
    return {
        "latency_p99_ms": 1000 * percentile(latencies_s, 99),
        "frames": frames,
        "frames_dropped": dropped,
        "valve_commands": commands,
        "looks_missed": float(np.mean(unlooked)) if unlooked else 1.0,
        "tick_late_p99_ms": 1000 * percentile(late_s, 99),
    }


def open_after_ms(pulses: Iterable[Pulse], fault_s: float, over_s: float) -> float:
    """Return the time from the fault until the last valve that opened before it was over had closed."""
    return 1000 * max([0.0, *(pulse.close_s - fault_s for pulse in pulses if pulse.open_s < over_s)])


def percentile(values: Sequence[float], percent: float) -> float:
    """Return a value that was measured, since interpolating next to an infinite one gives NaN."""
    return float(np.percentile(values, percent, method="higher")) if len(values) else math.nan


def _share(part: NDArray[np.bool_], whole: NDArray[np.bool_]) -> float:
    total = int(np.count_nonzero(whole))
    return int(np.count_nonzero(part & whole)) / total if total else math.nan
