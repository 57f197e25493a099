"""One RGB buffer for a whole flight, in which only the parts asked for are brought up to date."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge.vision.evidence import Region

BLOCK_PX = 64
BAND_PX = 512  # converted at a time, so that a whole frame needs no second buffer


class Croppable(Protocol):
    """A picture that gives RGB for a slice of rows and a slice of columns. An array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, part: tuple[slice, slice], /) -> NDArray[np.uint8]: ...


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.rgb = np.zeros((height, width, 3), np.uint8)
        self._stale = np.ones((-(-height // BLOCK_PX), -(-width // BLOCK_PX)), np.bool_)

    def turn_over(self) -> None:
        """Start on another picture."""
        self._stale.fill(True)

    def paint(self, picture: Croppable | None, regions: Sequence[Region]) -> NDArray[np.uint8]:
        """Bring the regions up to date. No picture paints black, which is never sprayed."""
        for left, top, right, bottom in regions:
            blocks = _blocks(top, bottom), _blocks(left, right)
            rows, columns = np.nonzero(self._stale[blocks])
            if rows.size:
                down = _pixels(rows + blocks[0].start, self.rgb.shape[0])
                across = _pixels(columns + blocks[1].start, self.rgb.shape[1])
                # Upwards, since a JPEG that was decoded down to one band holds those above it.
                for row in reversed(range(down.start, down.stop, BAND_PX)):
                    part = slice(row, min(row + BAND_PX, down.stop)), across
                    self.rgb[part] = 0 if picture is None else picture[part]
                self._stale[blocks] = False
        return self.rgb


def _blocks(start: int, stop: int) -> slice:
    return slice(max(start, 0) // BLOCK_PX, max(-(-stop // BLOCK_PX), 0))


def _pixels(blocks: NDArray[np.intp], length: int) -> slice:
    return slice(int(blocks.min()) * BLOCK_PX, min((int(blocks.max()) + 1) * BLOCK_PX, length))
