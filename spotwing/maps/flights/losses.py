"""What a flight's log has lost, and what went wrong in it, in words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from edge.ground.cell_set import CellSet, Intervals
from edge.log.pictures import PICTURE_NAMES
from edge.log.reader import FlightLog
from edge.log.records import CONTROL_NAME
from spotwing.maps.flights.chart import NOWHERE
from spotwing.maps.flights.ticks import milliseconds

if TYPE_CHECKING:
    from spotwing.maps.flights.flight_map import FlightMap

UNSYNCED_S = 2.0  # by which a power cut can leave one file shorter than another
SLACK_MS = 150  # between a command and the report of its output


def damage_of(logs: Sequence[FlightLog]) -> Iterator[str]:
    """Yield a sentence for each damaged or missing file that reading has met. A cut end is no damage."""
    for log in logs:
        control = log.folder / CONTROL_NAME
        if not control.is_file() or not control.stat().st_size:
            yield f"{control}: is missing or empty, so whether and where this flight sprayed is unknown."
        elif not any(tick.pose for tick in log.ticks()) and any(look.pose for look in log.looks()):
            yield f"{control}: ends before the flight, so whether and where this flight sprayed is unknown."
        for path, found in log.damage.items():
            holes = sorted(damage for damage in found if not damage.cut)
            if holes and not path.match(PICTURE_NAMES):
                lost = sum(damage.end - damage.start for damage in holes)
                places = "1 place" if len(holes) == 1 else f"{len(holes)} places"
                yield f"{path}: is damaged in {places} from byte {holes[0].start}; {lost} bytes could not be read."


def damage_in(flight: "FlightMap") -> list[str]:
    """Return what the logs have lost, and what follows from it. A power cut alone is no damage."""
    found, name = list(damage_of([part.log for part in flight.parts])), flight.parts[0].log.folder
    if flight.anchor is NOWHERE:
        found.append(f"{name}: the record of where and when it flew is lost, so nothing has a place on the Earth.")
    if flight.ticks.treated_lost:
        found.append(f"{name}: the record of what earlier flights sprayed is damaged, so nothing is prescribed.")
    if flight.unrecorded:
        found.append(
            f"{name}: {flight.unrecorded.count / 1000:.2f} s of the valves' record are lost. Whether "
            f"{flight.area_m2(flight.unknown):.1f} m² were sprayed is unknown, and none of that ground is prescribed."
        )
    explained = milliseconds(*(flight.ticks.ends_s + np.array([[-UNSYNCED_S], [0.0]])))
    if not explained.holds((1000 * flight.lost_looks_s).astype(np.int64)).all():
        count = len(flight.lost_looks_s)
        found.append(f"{name}: the findings of {count} of {len(flight.ticks.arrivals)} frames are lost.")
    if flight.header.model is None and not flight.findings.looked and flight.passed:
        found.append(f"{name}: its copy of the prescription is missing, or is of other ground.")
    return found


def faults_in(flight: "FlightMap") -> Iterator[str]:
    """Yield a sentence for each kind of spray that should not have happened."""
    wetted = CellSet.union(flight.wetted)
    if (stray_m2 := flight.area_m2(wetted - flight.permitted(wetted))) >= 0.05:
        yield f"{stray_m2:.1f} m² were wetted outside the boundary, or in a no-spray zone or its buffer."
    unasked_ms = 0
    for valve in flight.valves:
        asked = Intervals(valve.commanded.starts - SLACK_MS, valve.commanded.ends + SLACK_MS)
        unasked_ms += (valve.confirmed - asked if flight.header.wet else valve.confirmed).count
    if unasked_ms >= SLACK_MS:
        yield f"Valves were reported open for {unasked_ms / 1000:.1f} s with no command. Run `spotwing doctor`."


def notes_on(flight: "FlightMap", apart: Sequence[FlightLog]) -> Iterator[str]:
    """Yield what a reader of a sound log should know of its gaps."""
    if len(flight.parts) > 1:
        yield f"This covers {len(flight.parts)} logs: {', '.join(part.log.name for part in flight.parts)}."
    for log in apart:
        yield f"Spotwing was started again in this flight with other settings. That part is in {log.name}."
    if flight.ticks.cut_s:
        yield "A log stops while the vehicle is armed, as at a power cut or a restart. Its last moments may be missing."
    if flight.unplaced_s >= 0.05:
        yield f"Valves were open for {flight.unplaced_s:.1f} s with no position. No map shows that spray."
    if flight.header.wet and (unconfirmed_s := sum(valve.unconfirmed.count for valve in flight.valves) / 1000) >= 0.05:
        yield f"Valves were told to open for {unconfirmed_s:.1f} s more, in which the autopilot was not heard."
