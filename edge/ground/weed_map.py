"""What was lately seen on the ground around the vehicle."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge.ground.grid import Grid, Indices, cells_of
from edge.ground.pose import Points

LOOKED = 1  # a model had the cell before it, whatever came of that
SEEN = 2
CROP = 4
UNSURE = 8  # worth a second look
FIRST_PRODUCT = 256  # shifted left by a product's index: the cell needs that product
MOST_PRODUCTS = 8
FLAG_BITS = 16
MERGE_S = 1.0  # looks this close add up; a later one replaces them, so hovering does not pile up false weeds

Flags = NDArray[np.int64]


class Marks(NamedTuple):
    """Flags for cells, each cell named once."""

    rows: Indices
    columns: Indices
    flags: Flags


class Ground(Protocol):
    """What the planner sprays from: the weed map, or a prescription."""

    def flags_at(self, points: Points, since_s: float) -> Flags:
        """Return the flags at these points; zero where nothing is known from `since_s` or later."""


class WeedMap:
    """Each cell holds the millisecond at which it was seen, above its flags. Old cells are dropped."""

    def __init__(self, cell_m: float, keep_s: float) -> None:
        self.cell_m = cell_m
        self._keep_s = keep_s
        self._grid = Grid(np.int64)
        self._swept_s = -np.inf

    def mark(self, marks: Marks, seen_s: float) -> None:
        old = self._grid.read(marks.rows, marks.columns)
        recent = (old >= _stamp(seen_s - MERGE_S)) & (old & LOOKED != 0)
        merged = np.where(recent, (old | marks.flags) & ~UNSURE, _stamp(seen_s) | marks.flags)
        self._grid.write(marks.rows, marks.columns, merged)
        if seen_s > self._swept_s + 1.0:
            self._swept_s = seen_s
            self._grid.drop_blocks_below(_stamp(seen_s - self._keep_s))

    def flags_at(self, points: Points, since_s: float) -> Flags:
        cells = self._grid.read(*cells_of(points, self.cell_m))
        return np.where(cells >= _stamp(since_s), cells & ((1 << FLAG_BITS) - 1), 0)


def _stamp(time_s: float) -> int:
    return round(1000 * time_s) << FLAG_BITS
