"""Which ground already has which product, so that none gets it twice."""

from collections.abc import Callable
from typing import NamedTuple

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
NO_STROKES = np.zeros(0, STROKE)


class Promise(NamedTuple):
    """A stroke that has been leased."""

    stroke: tuple[int, complex, complex, complex]
    section: int
    open_s: float
    close_s: float
    due_s: float  # it counts once the boom has left it, or a spray would bar its own rest


def painting_cost(length: Points, half: Points) -> Flags:
    """Return how many points each stroke takes to paint."""
    return _samples(length) * _samples(2 * half)


def _samples(step: Points) -> Flags:
    return 2 + (np.abs(step) / (0.7 * CELL_M)).astype(np.int64)


class DoseMap:
    """`drift` is added to the places that come in, so that a fix that wanders does not move what was wetted."""

    def __init__(self) -> None:
        self._grid = Grid(np.uint8)
        self.drift = 0j
        self._pending: list[tuple[Promise, complex]] = []

    def products_at(self, points: Points) -> Flags:
        """Return a bit for each product that these points have had."""
        return self._grid.read(*cells_of(points + self.drift, CELL_M))

    def promise(self, promise: Promise) -> None:
        self._pending.append((promise, self.drift))

    def settle(self, now_s: float, stayed_closed: Callable[[int, float, float], bool]) -> Strokes:
        """Count the promises that are due, and return the strokes of those whose valve never opened."""
        due = [entry for entry in self._pending if entry[0].due_s <= now_s]
        if not due:
            return NO_STROKES
        self._pending = [entry for entry in self._pending if entry[0].due_s > now_s]
        strokes = np.array([promise.stroke for promise, _ in due], STROKE)
        dry = np.array([stayed_closed(promise.section, promise.open_s, promise.close_s) for promise, _ in due])
        wetted, drifts = strokes[~dry], np.array([drift for _, drift in due])[~dry]
        wetted["start"] += drifts
        wetted["end"] += drifts
        self._paint(wetted)
        return strokes[dry]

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
            counts = _samples(length)
            owner = np.repeat(np.arange(len(own)), counts)
            along = (np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]) / (counts - 1)[owner]
            middles = own["start"][owner] + length[owner] * along
            across = np.linspace(-0.9, 0.9, _samples(2 * half).max())
            rows, columns = cells_of(middles[:, None] + half[owner, None] * across, CELL_M)
            self._grid.write(rows, columns, self._grid.read(rows, columns) | np.uint8(1 << product))
        self._grid.pack_oldest(keep=OPEN_BLOCKS)
