"""What is known of each cell of a field: whether it was seen, its weeds, and what wetted it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.class_names import class_bits
from edge.errors import InputError
from edge.ground.grid import BLOCK, Grid, Indices
from edge.ground.local_frame import LocalFrame
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, SEEN, Marks
from edge.spray.boom import Product

PASSED = 16  # beside LOOKED and SEEN: the boom went over the cell, or spray landed on it
BARRED = 32  # a weed outside the field or in a no-spray zone
UNKNOWN = 64  # the log cannot say whether it was sprayed
STATE_BITS = 3  # below the bits of classes or products, where one number holds both
MOST_CLASSES = 24
TILE = 16 * BLOCK
HECTARE_M2 = 10_000

Cells = NDArray[Any]


class CellState(IntEnum):
    OUTSIDE = 0  # neither looked at nor passed over
    NOT_SEEN = 1
    CLEAN = 2
    SPRAYED = 3
    MISSED = 4  # a weed that no product of its own wetted; in a survey, every weed
    LEFT_ALONE = 5  # a weed that is not to be sprayed: outside the field, in a zone, or treated by another flight
    UNKNOWN = 6


class CellWindow(NamedTuple):
    """A rectangle of cells. The first row is the southernmost."""

    row: int
    column: int
    height: int
    width: int

    def outline(self, cell_m: float) -> shapely.Polygon:
        row, column, height, width = self
        return shapely.box(*np.array([column, row, column + width, row + height]) * cell_m)


class Totals(NamedTuple):
    state_m2: dict[CellState, float]
    weed_m2: dict[str, float]  # by class
    wetted_m2: dict[str, float]  # by product


class GroundMap:
    """`weeds` and `suspects` have a bit for each class, and `wetted` and `earlier` one for each product.

    A suspect scored enough to be sprayed, but not to be mapped as a weed.
    """

    def __init__(
        self, local_frame: LocalFrame, cell_m: float, classes: Sequence[str], products: Sequence[Product] = ()
    ) -> None:
        if len(classes) > MOST_CLASSES:
            raise InputError(f"--weeds: a map holds at most {MOST_CLASSES} weed classes. Name fewer.")
        self.local_frame, self.cell_m = local_frame, cell_m
        self.classes, self.products = tuple(classes), tuple(products)
        self.sight, self.wetted, self.earlier = (Grid(np.uint8) for _ in range(3))
        self.weeds, self.suspects = (Grid(np.min_scalar_type((1 << len(classes)) - 1)) for _ in range(2))
        self._cures = np.zeros(256, np.uint32)
        for index, product in enumerate(products):
            self._cures[np.arange(256) >> index & 1 == 1] |= class_bits(product.classes, classes)

    def mark(self, marks: Marks) -> None:
        """Add a look, whose flags are those of weeds and then of any suspects. A weed that any look found stays."""
        rows, columns, flags = marks
        add_bits(self.sight, rows, columns, (flags & (LOOKED | SEEN)).astype(np.uint8))
        found = np.flatnonzero(flags >= FIRST_PRODUCT)
        suspects, weeds = np.divmod(flags[found] // FIRST_PRODUCT, 1 << len(self.classes))
        for grid, bits in ((self.weeds, weeds), (self.suspects, suspects & ~weeds)):
            own = np.flatnonzero(bits)
            add_bits(grid, rows[found[own]], columns[found[own]], bits[own])

    def treated_by(self, products: Cells) -> Cells:
        """Turn bits for products into bits for the classes that they treat."""
        return self._cures[products]

    def tiles(self) -> Iterator[CellWindow]:
        """Yield windows that hold all the mapped ground between them, each inside one square of side TILE."""
        squares: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for row, column, _ in self.sight.blocks():
            squares[row // TILE, column // TILE].append((row, column))
        return (_around(squares[key]) for key in sorted(squares))

    def extent(self) -> CellWindow:
        return _around([block[:2] for block in self.sight.blocks()] or [(0, 0)])

    def states(self, window: CellWindow, wetted: Grid | None = None) -> NDArray[np.uint8]:
        """Return the CellState of each cell. `wetted` stands in for the spray that really landed."""
        sight, weeds, wet = (grid.rectangle(*window) for grid in (self.sight, self.weeds, wetted or self.wetted))
        states = (sight != 0).view(np.uint8) + (sight & SEEN != 0).view(np.uint8)
        states[wet != 0] = CellState.SPRAYED
        found = np.flatnonzero(weeds)
        dry = found[weeds.flat[found] & ~self.treated_by(wet.flat[found]) != 0]
        states.flat[dry] = CellState.MISSED
        if self.products:
            treated = weeds.flat[dry] & ~self.treated_by(wet.flat[dry] | self.earlier.rectangle(*window).flat[dry]) == 0
            states.flat[dry[treated | (sight.flat[dry] & BARRED != 0)]] = CellState.LEFT_ALONE
            states[(sight & UNKNOWN != 0) & (states != CellState.SPRAYED)] = CellState.UNKNOWN
        return states

    def totals(self) -> Totals:
        states, weed, doses = np.zeros(len(CellState)), np.zeros(len(self.classes)), np.zeros(len(self.products))
        for tile in self.tiles():
            codes, weeds = self.states(tile), self.weeds.rectangle(*tile)
            states += [np.count_nonzero(codes == state.value) for state in CellState]
            _count_bits(weed, weeds[weeds != 0])
            _count_bits(doses, self.wetted.rectangle(*tile))

        def areas(names: Sequence[Any], counts: Cells) -> dict[Any, float]:
            return dict(zip(names, (counts * self.cell_m**2).tolist(), strict=True))

        return Totals(
            areas(list(CellState)[1:], states[1:]),
            areas(self.classes, weed),
            areas([product.name for product in self.products], doses),
        )


def finer_cell_m(cell_m: float, coarse_m: float | None) -> float:
    """Return the largest cell, up to `cell_m`, of which a whole number make a coarse one."""
    return coarse_m / math.ceil(coarse_m / cell_m - 1e-9) if coarse_m else cell_m


def add_bits(grid: Grid, rows: Indices, columns: Indices, bits: Cells | int) -> None:
    grid.write(rows, columns, grid.read(rows, columns) | bits)


def _count_bits(counts: Cells, bits: Cells) -> None:
    counts += [np.count_nonzero(bits >> index & 1) for index in range(len(counts))]


def _around(blocks: Sequence[tuple[int, int]]) -> CellWindow:
    return CellWindow(*np.min(blocks, axis=0).tolist(), *(np.ptp(blocks, axis=0) + BLOCK).tolist())
