"""Reads a flight log as far as it goes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from edge.errors import InputError
from edge.files import read_text
from edge.log.framing import payloads
from edge.log.records import CONTROL_NAME, FORMAT_VERSION, HEADER_NAME, VISION_NAMES, Anchor, Header, Look, Tick


class FlightLog:
    """Records are streamed, so memory does not grow with the flight."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / HEADER_NAME
        if not path.is_file():
            raise InputError(f"{folder}: not a flight log, since it has no {HEADER_NAME}. Name one flight's folder.")
        try:
            fields = msgspec.json.decode(read_text(path), type=dict)
            if (version := fields.get("format_version")) not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{path}: format version {version}, but this Spotwing reads {FORMAT_VERSION}. Upgrade it."
                )
            self.header = msgspec.convert(fields, Header)
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: damaged: {error}.") from error

    def control(self) -> Iterator[Anchor | Tick]:
        return _records(self.folder / CONTROL_NAME, Anchor | Tick)

    def ticks(self) -> Iterator[Tick]:
        return (record for record in self.control() if isinstance(record, Tick))

    def anchor(self) -> Anchor | None:
        """Return None if the vehicle never had a fix."""
        return next((record for record in self.control() if isinstance(record, Anchor)), None)

    def looks(self) -> Iterator[Look]:
        for path in sorted(self.folder.glob(VISION_NAMES), key=lambda path: (len(path.name), path.name)):
            yield from _records(path, Look)


def _records(path: Path, kind: Any) -> Iterator[Any]:
    if not path.exists():
        return
    decode = msgspec.msgpack.Decoder(kind).decode
    with path.open("rb") as stream:
        for payload in payloads(stream):
            try:
                yield decode(payload)
            except msgspec.DecodeError as error:
                raise InputError(f"{path}: a record before byte {stream.tell()} is not understood: {error}.") from error
