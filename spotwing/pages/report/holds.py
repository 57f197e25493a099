"""A flight's holds by reason: how long, how much ground each cost, and whether it mattered."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edge.ground.cell_set import CellSet, Intervals
from edge.spray.causes import LEFT_ALONE, Cause, Reason, explanation
from edge.spray.interlocks import Hold
from spotwing.maps.flights import FlightMap
from spotwing.maps.flights.ticks import milliseconds

START_UP = "start-up"
LEAST_M2, LEAST_S = 0.5, 1.0  # from which a fault matters: ground skipped, or time on the mission with no track
ROUTINE_SHARE = 0.05  # of the weeds, or of the ground unseen; a hold that every flight has matters only beyond it
AXIS_STEPS = 500  # bars closer than one of these are drawn as one


class HoldRow(NamedTuple):
    name: str
    spans: Intervals  # in milliseconds
    skipped_m2: float
    mattered: bool
    advice: str

    def bars(self, flight_s: float) -> list[tuple[float, float]]:
        """Return the spans in seconds, joined where the time axis could not tell them apart."""
        gap_ms = int(1000 * flight_s / AXIS_STEPS)
        joined = Intervals(self.spans.starts, self.spans.ends + gap_ms)
        return list(zip((joined.starts / 1000).tolist(), ((joined.ends - gap_ms) / 1000).tolist(), strict=True))


def hold_rows(flight: FlightMap, skipped: CellSet) -> list[HoldRow]:
    """Those that mattered come first. Ground that two holds skipped counts once, so the areas add up to `skipped`."""
    times_s: dict[Reason | None, list[tuple[float, float]]] = defaultdict(list)
    for from_s, to_s, reason, start_up in flight.stretches:
        if reason is not None:
            times_s[None if start_up else reason].append((from_s, to_s))
    rows, untracked = [], flight.ticks.spans(flight.ticks.moments["on_mission"] != 0) - flight.path.placed
    weeds = CellSet.union(flight.findings.weeds.values()) & flight.passed
    for reason in sorted(times_s, key=_is_routine):
        spans = milliseconds(*np.array(times_s[reason]).T)
        cells = skipped & flight.under_boom(spans)
        skipped, area_m2 = skipped - cells, flight.area_m2(cells)
        if _is_routine(reason):
            mattered = reason not in (None, *LEFT_ALONE) and _cost_weeds(flight, cells, weeds)
        else:
            mattered = area_m2 >= LEAST_M2 or (spans & untracked).count >= 1000 * LEAST_S
        name = reason.value if reason else START_UP
        advice = reason.interlock.advice if isinstance(reason, Hold) else explanation(reason) if reason else ""
        rows.append(HoldRow(name, spans, area_m2, mattered and reason is not Cause.NOT_RECORDED, advice))
    return sorted(rows, key=lambda row: (not row.mattered, -row.skipped_m2, -row.spans.count))


def _cost_weeds(flight: FlightMap, skipped: CellSet, weeds: CellSet) -> bool:
    """Turning on a bare headland costs none."""
    unlooked = (skipped - flight.findings.looked).count
    return (skipped & weeds).count > ROUTINE_SHARE * weeds.count or unlooked > ROUTINE_SHARE * flight.passed.count


def _is_routine(reason: Reason | None) -> bool:
    return reason is None or (isinstance(reason, Hold) and reason.interlock.routine)
