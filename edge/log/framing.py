"""Records in a byte stream, each behind its length and checksum, so that a cut or damaged tail is known."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

HEADER = struct.Struct("<II")
LARGEST_RECORD = 256 * 2**20


def framed(payload: bytes) -> bytes:
    return HEADER.pack(len(payload), zlib.crc32(payload)) + payload


def payloads(stream: BinaryIO) -> Iterator[bytes]:
    """Yield each whole record, and stop at the first that is not."""
    while len(header := stream.read(HEADER.size)) == HEADER.size:
        size, checksum = HEADER.unpack(header)
        # A power cut can leave zeros, whose empty payload would pass the checksum.
        if not 0 < size <= LARGEST_RECORD or zlib.crc32(payload := stream.read(size)) != checksum:
            return
        yield payload


def take_payloads(received: bytearray) -> Iterator[bytes]:
    """Remove and yield the whole records at the front of a buffer that is still filling."""
    while len(received) >= HEADER.size and len(received) >= (end := HEADER.size + HEADER.unpack_from(received)[0]):
        payload = bytes(received[HEADER.size : end])
        del received[:end]
        yield payload
