"""Records in a byte stream, each behind its length and checksum, so that damage is known and can be read past."""

import mmap
import re
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

HEADER = struct.Struct("<II")
LARGEST_RECORD = 256 * 2**20
# A payload is a MessagePack array whose first item is its type's name.
RECORD_START = re.compile(rb"(?:[\x91-\x9f]|\xdc\x00.)[\xa3-\xaf][A-Z][a-z]{2}", re.DOTALL)
UNWRITTEN = (b"\0" * 16, b"\xff" * 16)  # what a disk or a flash card holds where a write never arrived


class Damage(NamedTuple):
    """Bytes that hold no whole record."""

    start: int
    end: int
    cut: bool  # they are the unfinished end that a power cut leaves


def framed(payload: bytes) -> bytes:
    return HEADER.pack(len(payload), zlib.crc32(payload)) + payload


def payloads(file: BinaryIO) -> Iterator[bytes | Damage]:
    """Yield each whole record, and each stretch between them that is not one."""
    start = file.tell()
    while header := file.read(HEADER.size):
        if (payload := _payload(file, header)) is not None:
            start += HEADER.size + len(payload)
            yield payload
        else:
            damage = _damage_from(file, start)
            yield damage
            if damage.cut:
                return
            start = file.seek(damage.end)


def _payload(file: BinaryIO | mmap.mmap, header: bytes) -> bytes | None:
    size, checksum = HEADER.unpack(header) if len(header) == HEADER.size else (0, 0)
    # A power cut can leave zeros, whose empty payload would pass the checksum.
    return payload if 0 < size <= LARGEST_RECORD and zlib.crc32(payload := file.read(size)) == checksum else None


def _damage_from(file: BinaryIO, start: int) -> Damage:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = start + HEADER.size + 1
        while (at := _next_start(data, at)) >= 0:
            data.seek(at)
            if _payload(data, data[at - HEADER.size : at]) is not None:
                return Damage(start, at - HEADER.size, cut=False)
            at += 1
        size = int.from_bytes(data[start : start + 4], "little")
        overruns = size <= LARGEST_RECORD and start + HEADER.size + size > len(data)
        return Damage(start, len(data), cut=overruns or data[-16:] in UNWRITTEN or len(data) - start < 16)


def _next_start(data: mmap.mmap, at: int) -> int:
    """Return only a number, since a map cannot be closed while a match refers to it."""
    found = RECORD_START.search(data, at)
    return found.start() if found else -1


def take_payloads(received: bytearray) -> Iterator[bytes]:
    """Remove and yield the whole records at the front of a buffer that is still filling."""
    while len(received) >= HEADER.size and len(received) >= (end := HEADER.size + HEADER.unpack_from(received)[0]):
        payload = bytes(received[HEADER.size : end])
        del received[:end]
        yield payload
