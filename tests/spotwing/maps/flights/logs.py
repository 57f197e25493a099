"""Simulated flights' logs, and ways to spoil them."""

import shutil

from edge.log.reader import FlightLog
from edge.log.records import CONTROL_NAME, Tick
from edge.log.writer import framed_record


def copy_of(folder, to):
    return shutil.copytree(folder, to / "copy", ignore=shutil.ignore_patterns("scores.json"))


def flip_a_bit(path, share):
    data = bytearray(path.read_bytes())
    data[int(share * len(data))] ^= 4
    path.write_bytes(data)


def zero(path, from_share, to_share):
    data = bytearray(path.read_bytes())
    start, end = int(from_share * len(data)), int(to_share * len(data))
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])


def edit_ticks(folder, change):
    records = [change(record) if isinstance(record, Tick) else record for record in FlightLog(folder).control()]
    (folder / CONTROL_NAME).write_bytes(b"".join(map(framed_record, records)))
    return folder
