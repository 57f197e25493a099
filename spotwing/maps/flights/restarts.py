"""Finds the logs of one flight. Each start of Spotwing writes its own, so a restart in the air leaves several."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from edge.errors import InputError
from edge.files import natural_order
from edge.log.reader import FlightLog
from edge.log.records import HEADER_NAME

LONGEST_RESTART_S = 600.0
FIRST_TICKS = 3000  # in which a log that began in the air has heard the autopilot


def logs_of_flight(log: FlightLog) -> tuple[list[FlightLog], list[FlightLog]]:
    """Return this log with those before and after it between which the vehicle stayed armed, in order.

    Those flown with other settings cannot share its map or its record, and are returned apart.
    """
    logs = [log]
    for step in (-1, 1):
        for neighbour in _neighbours(log.folder, step):
            if neighbour.anchor() is None:  # a start that never got as far as a position
                continue
            if not (_follows(neighbour, logs[0]) if step < 0 else _follows(logs[-1], neighbour)):
                break
            logs.insert(0 if step < 0 else len(logs), neighbour)
    alike = [other for other in logs if _flown_alike(log, other)]
    return alike, [other for other in logs if other not in alike]


def _neighbours(folder: Path, step: int) -> Iterator[FlightLog]:
    """`sim --out` keeps the first log in the folder itself, and later ones inside it."""
    folder = folder.resolve()
    home = folder if any(folder.glob("flight-*/")) else folder.parent
    row = [path for path in (home, *sorted(home.glob("flight-*"), key=natural_order)) if (path / HEADER_NAME).is_file()]
    for path in row[row.index(folder) :: step][1:] if folder in row else ():
        try:
            yield FlightLog(path)
        except InputError:
            return


def _follows(earlier: FlightLog, later: FlightLog) -> bool:
    first_anchor, second_anchor = earlier.anchor(), later.anchor()
    last = earlier.last_tick()
    first = next((tick for tick in islice(later.ticks(), FIRST_TICKS) if tick.conditions.linked), None)
    if not (first_anchor and second_anchor and first and last):
        return False
    gap_s = first.time_s + second_anchor.unix_offset_s - last.time_s - first_anchor.unix_offset_s
    alike = (earlier.header.simulated == later.header.simulated) and last.conditions.armed and first.conditions.armed
    return alike and 0 < gap_s < LONGEST_RESTART_S


def _flown_alike(first: FlightLog, second: FlightLog) -> bool:
    return all(getattr(first.header, name) == getattr(second.header, name) for name in ("rig", "model", "wet"))
