"""A camera's JPEG frame, decoded only as far down as it is read. New ground enters a picture at its top."""

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from edge.errors import InputError

DAMAGED = "a frame came damaged. Try a shorter USB cable, or a port of its own."
# From ITU-T T.81, annex B.
FRAME_HEADERS, FILL, END = (0xC0, 0xC1, 0xC2), 0xFF, b"\xff\xd9"
BLOCK_ROWS = 16  # a row's colour is blended with that of the next block


class JpegFrame:
    def __init__(self, data: bytes) -> None:
        self._data, self._height_at = data, _height_at(data)
        # Many cameras pad their frames. One that was cut short lacks the closing marker.
        if END not in data.rstrip(b"\0")[-64:]:
            raise InputError(DAMAGED)
        height, width = (int.from_bytes(data[at : at + 2], "big") for at in (self._height_at, self._height_at + 2))
        self.shape = (height, width, 3)
        self._top: NDArray[np.uint8] = np.zeros((0, width, 3), np.uint8)

    def __getitem__(self, part: tuple[slice, slice]) -> NDArray[np.uint8]:
        rows = min(part[0].stop + BLOCK_ROWS, self.shape[0])
        if rows > len(self._top):
            self._top = self._decoded(rows)
        return self._top[part]

    def _decoded(self, rows: int) -> NDArray[np.uint8]:
        """The decoder has no way to stop early, so it is told that the picture ends there."""
        shortened = bytearray(self._data)
        shortened[self._height_at : self._height_at + 2] = rows.to_bytes(2, "big")
        try:
            return simplejpeg.decode_jpeg(shortened, strict=False)
        except ValueError:
            return np.zeros(self.shape, np.uint8)  # black is not seen, and never sprayed


def _height_at(data: bytes) -> int:
    """Step from segment to segment, since one may hold a thumbnail with a header of its own."""
    at = 2
    while at + 9 <= len(data) and data[at] == FILL:
        if data[at + 1] in FRAME_HEADERS:
            return at + 5
        at += 1 if data[at + 1] == FILL else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    raise InputError(DAMAGED)
