"""An unbounded raster of the ground that stores only the blocks written to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge.ground.pose import Points

SHIFT = 5
BLOCK = 1 << SHIFT  # cells along a block's side

Indices = NDArray[np.int64]


def cells_of(points: Points, cell_m: float) -> tuple[Indices, Indices]:
    """Return the rows (northwards) and columns (eastwards) of the cells that hold these points."""
    return np.floor(points.real / cell_m).astype(np.int64), np.floor(points.imag / cell_m).astype(np.int64)


class Grid:
    """Cells are zero until written. A call costs the blocks in its cells' bounding box, so pass nearby cells."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._blocks = np.zeros((16, BLOCK, BLOCK), dtype)  # the first stays blank, and stands in for absent blocks
        self._slots: dict[tuple[int, int], int] = {}
        self._free = list(range(len(self._blocks) - 1, 0, -1))

    def read(self, rows: Indices, columns: Indices) -> NDArray[Any]:
        if not rows.size or not self._slots:
            return np.zeros(rows.shape, self._blocks.dtype)
        return self._blocks.reshape(-1).take(self._addresses(rows, columns, create=False))

    def rectangle(self, row: int, column: int, height: int, width: int) -> NDArray[Any]:
        """Return a copy of these cells, made a block at a time."""
        top, left = row % BLOCK, column % BLOCK
        rows, columns = np.arange(row - top, row + height, BLOCK), np.arange(column - left, column + width, BLOCK)
        slots = self._addresses(rows[:, None], columns, create=False) // BLOCK**2
        cells = self._blocks[slots].swapaxes(1, 2).reshape(BLOCK * len(rows), -1)
        return cells[top : top + height, left : left + width]

    def write(self, rows: Indices, columns: Indices, values: NDArray[Any]) -> None:
        if rows.size:
            addresses = self._addresses(rows, columns, create=True)
            self._blocks.reshape(-1)[addresses] = values

    def blocks(self) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """Yield each block, after its first row and column."""
        for (row, column), slot in self._slots.items():
            yield row * BLOCK, column * BLOCK, self._blocks[slot]

    def keys(self) -> list[tuple[int, int]]:
        """Return the row and column, counted in blocks, of each block."""
        return list(self._slots)

    def stack(self, keys: Sequence[tuple[int, int]]) -> NDArray[Any]:
        """Return a copy of these blocks: (blocks, BLOCK, BLOCK)."""
        return self._blocks[[self._slots.get(key, 0) for key in keys]]

    def put(self, keys: Sequence[tuple[int, int]], blocks: NDArray[Any]) -> None:
        slots = [self._slots.get(key) or self._slots.setdefault(key, self._take_slot()) for key in keys]
        self._blocks[slots] = blocks

    def drop_blocks_below(self, value: int) -> None:
        """Free each block whose cells are all less than `value`."""
        for key, slot in list(self._slots.items()):
            if self._blocks[slot].max() < value:
                self._release(key)

    def _release(self, key: tuple[int, int]) -> None:
        self._blocks[self._slots[key]] = 0
        self._free.append(self._slots.pop(key))

    def _addresses(self, rows: Indices, columns: Indices, create: bool) -> Indices:
        block_rows, block_columns = rows >> SHIFT, columns >> SHIFT
        south, north, west, east = block_rows.min(), block_rows.max(), block_columns.min(), block_columns.max()
        keys = [(row, column) for row in range(south, north + 1) for column in range(west, east + 1)]
        which = (block_rows - south) * (east - west + 1) + (block_columns - west)
        if create:
            for index in np.flatnonzero(np.bincount(which.ravel())):
                if keys[index] not in self._slots:
                    self._slots[keys[index]] = self._take_slot()
        starts = np.array([self._slots.get(key, 0) * BLOCK * BLOCK for key in keys])
        return starts.take(which) + ((rows & (BLOCK - 1)) << SHIFT) + (columns & (BLOCK - 1))

    def _take_slot(self) -> int:
        if not self._free:
            count = len(self._blocks)
            grown = np.zeros((2 * count, BLOCK, BLOCK), self._blocks.dtype)
            grown[:count] = self._blocks
            self._blocks, self._free = grown, list(range(2 * count - 1, count - 1, -1))
        return self._free.pop()
