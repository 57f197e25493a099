"""Which ground already has which product, so that none gets it twice."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge.ground.grid import Grid, cells_of
from edge.ground.pose import Points
from edge.ground.weed_map import Flags

CELL_M = 0.1
# How much of a section's edge may cross marked cells. They reach up to 0.12 m past a stroke, and a pass must not be
# barred by its neighbour.
OVERLAP_M = 0.15
BATCH_M = 25.0
OPEN_BLOCKS = 60  # the rest are compressed, so that memory hardly grows over a flight

# A rectangle of spray: the middles of its two ends, and the step from its middle to one side.
STROKE = np.dtype([("product", "u1"), ("start", "<c16"), ("end", "<c16"), ("half", "<c16")])
Strokes = NDArray[np.void]


class DoseMap:
    def __init__(self) -> None:
        self._grid = Grid(np.uint8)
        self._pending: deque[tuple[float, Strokes]] = deque()

    def products_at(self, points: Points) -> Flags:
        """Return a bit for each product that these points have had."""
        return self._grid.read(*cells_of(points, CELL_M))

    def promise(self, strokes: Strokes, behind_s: float) -> None:
        """Count strokes from the time when the boom has left them, or a spray would bar its own rest."""
        self._pending.append((behind_s, strokes))

    def settle(self, now_s: float) -> None:
        due = [strokes for behind_s, strokes in self._pending if behind_s <= now_s]
        if due:
            self._pending = deque(entry for entry in self._pending if entry[0] > now_s)
            self._paint(np.concatenate(due))

    def restore(self, strokes: Strokes) -> None:
        """Count the strokes of earlier flights, a neighbourhood at a time."""
        rows, columns = cells_of(strokes["start"], BATCH_M)
        order = np.lexsort((rows, columns))
        breaks = np.flatnonzero((np.diff(rows[order]) != 0) | (np.diff(columns[order]) != 0)) + 1
        for batch in np.split(strokes[order], breaks):
            self._paint(batch)

    def _paint(self, strokes: Strokes) -> None:
        for product in np.unique(strokes["product"]):
            own = strokes[strokes["product"] == product]
            length, half = own["end"] - own["start"], own["half"]
            along = np.linspace(0, 1, 2 + int(np.abs(length).max() / (0.7 * CELL_M)))
            across = np.linspace(-0.9, 0.9, 2 + int(2 * np.abs(half).max() / (0.7 * CELL_M)))
            middles = own["start"][:, None] + length[:, None] * along
            rows, columns = cells_of(middles[:, :, None] + half[:, None, None] * across, CELL_M)
            self._grid.write(rows, columns, self._grid.read(rows, columns) | np.uint8(1 << product))
        self._grid.pack_oldest(keep=OPEN_BLOCKS)
