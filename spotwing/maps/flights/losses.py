"""What a flight's log has lost, in words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from edge.log.pictures import PICTURE_NAMES
from edge.log.reader import FlightLog
from edge.log.records import CONTROL_NAME

if TYPE_CHECKING:
    from spotwing.maps.flights.flight_map import FlightMap

UNSYNCED_S = 2.0  # by which a power cut can leave one file shorter than another


def damage_of(logs: Sequence[FlightLog]) -> Iterator[str]:
    """Yield a sentence for each damaged or missing file that reading has met. A cut end is no damage."""
    for log in logs:
        control = log.folder / CONTROL_NAME
        if not control.is_file() or not control.stat().st_size:
            yield f"{control}: is missing or empty, so whether and where this flight sprayed is unknown."
        for path, found in log.damage.items():
            holes = sorted(damage for damage in found if not damage.cut)
            if holes and not path.match(PICTURE_NAMES):
                lost = sum(damage.end - damage.start for damage in holes)
                places = "1 place" if len(holes) == 1 else f"{len(holes)} places"
                yield f"{path}: is damaged in {places} from byte {holes[0].start}; {lost} bytes could not be read."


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
    if not flight.header.wet and (open_s := sum(flight.open_s.values())):
        yield f"This was a dry run, yet the autopilot reported valves open for {open_s:.1f} s. Check what drives them."
