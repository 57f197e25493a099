"""Reads a flight log, past any damage, and keeps count of what was lost."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from edge.errors import InputError
from edge.files import natural_order, read_text
from edge.log.framing import Damage, payloads
from edge.log.records import (
    CONTROL_NAME,
    FORMAT_VERSION,
    HEADER_NAME,
    VISION_NAMES,
    Anchor,
    ControlRecord,
    Header,
    Look,
    Tick,
)

TAIL_BYTES = 2**20  # enough to reach past the zeros of a power cut


class FlightLog:
    """Records are streamed, so memory does not grow with the flight. `damage` has what reading has met so far."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damage: dict[Path, set[Damage]] = {}
        path = folder / HEADER_NAME
        if not path.is_file():
            raise InputError(f"{folder}: not a flight log, since it has no {HEADER_NAME}. Name one flight's folder.")
        try:
            fields = msgspec.json.decode(read_text(path), type=dict)
            if (version := fields.get("format_version")) not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{path}: format version {version}, but this Spotwing reads up to {FORMAT_VERSION}. Upgrade it."
                )
            self.header = msgspec.convert(fields, Header)
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: damaged: {error}.") from error

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    def control_and_damage(self) -> Iterator[ControlRecord | Damage]:
        return self._read(self.folder / CONTROL_NAME, ControlRecord)

    def control(self) -> Iterator[ControlRecord]:
        return (record for record in self.control_and_damage() if not isinstance(record, Damage))

    def last_tick(self) -> Tick | None:
        path = self.folder / CONTROL_NAME
        start = max(path.stat().st_size - TAIL_BYTES, 0) if path.exists() else 0
        ticks = [record for record in self._read(path, ControlRecord, start) if isinstance(record, Tick)]
        return ticks[-1] if ticks else None

    def ticks(self) -> Iterator[Tick]:
        return (record for record in self.control_and_damage() if isinstance(record, Tick))

    def anchor(self) -> Anchor | None:
        """Return None if the vehicle never had a fix, or the record is lost."""
        for record in self.control():
            if isinstance(record, Anchor):
                return record
            if isinstance(record, Tick) and record.pose is not None:
                break
        return None

    def looks(self) -> Iterator[Look]:
        return self.records(VISION_NAMES, Look)

    def records(self, names: str, kind: Any) -> Iterator[Any]:
        """Yield the records of the numbered files that match a pattern."""
        for path in sorted(self.folder.glob(names), key=natural_order):
            yield from (record for record in self._read(path, kind) if not isinstance(record, Damage))

    def _read(self, path: Path, kind: Any, start: int = 0) -> Iterator[Any]:
        if not path.exists():
            return
        decode = msgspec.msgpack.Decoder(kind).decode
        with path.open("rb") as file:
            file.seek(start)
            for payload in payloads(file):
                if isinstance(payload, Damage):
                    if not start:  # reading from the middle begins inside a record
                        self.damage.setdefault(path, set()).add(payload)
                    yield payload
                    continue
                try:
                    yield decode(payload)
                except msgspec.DecodeError as error:
                    raise InputError(
                        f"{path}: a record before byte {file.tell()} is not understood: {error}. Upgrade Spotwing."
                    ) from error
