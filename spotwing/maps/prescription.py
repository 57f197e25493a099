"""A prescription: for each coarse cell, whether to spray it and for which weeds, or why not."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.class_names import class_bits
from edge.ground.grid import BLOCK
from edge.ground.local_frame import LocalFrame
from edge.ground.weed_map import SEEN
from edge.ground.zones.permitted import Zones
from edge.rig.prescription import ZoneState
from edge.spray.boom import Product, is_water, may_mix
from spotwing.maps.ground import HECTARE_M2, STATE_BITS, TILE, UNKNOWN, Cells, CellWindow, GroundMap

ZONE_STATES = list(ZoneState)  # by code; zero is not seen
NOT_SEEN, CLEAN, NO_SPRAY, SPRAYED, WEED = range(len(ZONE_STATES))
MOST_CELLS = 25_000_000


class PrescriptionGrid(NamedTuple):
    """A code's low bits index ZONE_STATES, and the others are the classes to spray. Rows run northwards."""

    local_frame: LocalFrame
    cell_m: float
    window: CellWindow
    codes: Cells
    classes: tuple[str, ...]
    left_out_m2: float  # of weeds that lie in cells which may not be sprayed

    @property
    def sprayed(self) -> NDArray[np.bool_]:
        return self.codes >= 1 << STATE_BITS

    @property
    def area_ha(self) -> float:
        return int(np.count_nonzero(self.sprayed)) * self.cell_m**2 / HECTARE_M2

    @property
    def outline(self) -> shapely.Polygon:
        return self.window.outline(self.cell_m)

    def pieces(self) -> Iterator[tuple[CellWindow, Cells]]:
        for row in range(0, self.window.height, TILE):
            for column in range(0, self.window.width, TILE):
                codes = self.codes[row : row + TILE, column : column + TILE]
                yield CellWindow(self.window.row + row, self.window.column + column, *codes.shape), codes


def prescribe(
    ground: GroundMap,
    zones: Zones,
    cell_m: float,
    buffer_m: float,
    most_cells: int = MOST_CELLS,
    sprayer: Sequence[Product] = (),
) -> PrescriptionGrid:
    """Spray each cell within `buffer_m` of a weed, if all of it was seen, is permitted, and is known to have had
    neither a product for that weed nor one that the `sprayer`'s may not join.

    The cell is a whole number of the map's, and larger than asked if the field would need more than `most_cells`.
    """
    bounds = _bounds(ground, zones)
    factor = max(round(cell_m / ground.cell_m), 1)
    while (window := _coarsened(bounds, factor)).height * window.width > most_cells:
        factor += 1
    cell_m = factor * ground.cell_m
    corner_m = cell_m / math.sqrt(2)  # so that a cell's centre answers for all of it
    inner = Zones(zones.field and zones.field.buffer(-corner_m), zones.no_spray and zones.no_spray.buffer(corner_m))
    codes = np.zeros(window[2:], np.min_scalar_type((1 << len(ground.classes) + STATE_BITS) - 1))
    side, left_out, bars = max(TILE // factor, 1), 0, _barred_classes(ground, sprayer)
    firsts = np.array([block[:2] for block in ground.sight.blocks()], np.int64).reshape(-1, 1, 2)
    corners = (firsts + (BLOCK - 1) * np.array([(0, 0), (0, 1), (1, 0), (1, 1)])) // factor - window[:2]
    for row, column in (np.unique(corners.reshape(-1, 2) // side, axis=0) * side).tolist():
        part = codes[row : row + side, column : column + side]
        tile = CellWindow(window.row + row, window.column + column, *part.shape)
        part[:], weed_cells = _tile_codes(ground, inner, bars, tile, factor, buffer_m / ground.cell_m)
        left_out += weed_cells
    return PrescriptionGrid(ground.local_frame, cell_m, window, codes, ground.classes, left_out * ground.cell_m**2)


def _bounds(ground: GroundMap, zones: Zones) -> CellWindow:
    """Return the mapped ground with all of each field that it touches, so that no part of one lacks a rate."""
    mapped = ground.extent().outline(ground.cell_m)
    fields = [field for field in shapely.get_parts(zones.field) if field.intersects(mapped)]
    # The boundary has been drawn in by the position error, and a terminal has it as it was.
    west, south, east, north = shapely.total_bounds([mapped, *shapely.buffer(fields, 10.0)]) / ground.cell_m
    return CellWindow(round(south), round(west), round(north) - round(south), round(east) - round(west))


def _coarsened(window: CellWindow, factor: int) -> CellWindow:
    row, column = window.row // factor, window.column // factor
    height = -(-(window.row + window.height) // factor) - row
    return CellWindow(row, column, height, -(-(window.column + window.width) // factor) - column)


def _barred_classes(ground: GroundMap, sprayer: Sequence[Product]) -> Cells:
    """Return, for each set of bits of the products on a cell, the classes that may no longer be sprayed there."""
    bars = np.zeros(256, np.uint32)
    for index, applied in enumerate(ground.products):
        joining = [name for product in sprayer if may_mix(product, applied) for name in product.classes]
        allowed = class_bits(joining, ground.classes) & ~class_bits(applied.classes, ground.classes)
        if not is_water(applied.name):
            bars[np.arange(256) >> index & 1 == 1] |= (1 << len(ground.classes)) - 1 & ~allowed
    return bars


def _tile_codes(
    ground: GroundMap, zones: Zones, bars: Cells, tile: CellWindow, factor: int, reach: float
) -> tuple[Cells, int]:
    """Return a tile's codes, and how many of the map's weed cells it leaves dry."""
    fine, halo = CellWindow(*(factor * value for value in tile)), math.ceil(reach)
    around = CellWindow(fine.row - halo, fine.column - halo, fine.height + 2 * halo, fine.width + 2 * halo)
    weeds, wetted = ground.weeds.rectangle(*around), ground.wetted.rectangle(*around)
    sight = ground.sight.rectangle(*fine)
    inner = np.s_[halo : halo + fine.height, halo : halo + fine.width]
    if ground.products:
        wetted |= ground.earlier.rectangle(*around)
        found = weeds != 0
        weeds[found] &= ~(ground.treated_by(wetted[found]) & bars[wetted[found]]).astype(weeds.dtype)
    wanted, wet = weeds | ground.suspects.rectangle(*around), _pooled(np.bitwise_or, wetted[inner], factor)
    present = int(np.bitwise_or.reduce(wanted, axis=None))
    classes = np.zeros(wet.shape, np.uint32)
    for bit in (1 << index for index in range(len(ground.classes)) if present >> index & 1):
        classes[_within(wanted & bit != 0, factor, halo, reach)] |= bit
    classes &= ~bars[wet]

    codes = np.where(classes, classes << STATE_BITS | WEED, np.where(wet, SPRAYED, CLEAN))
    rows, columns = np.ogrid[tile.row : tile.row + tile.height, tile.column : tile.column + tile.width]
    codes[~zones.permits((rows + 0.5 + 1j * (columns + 0.5)) * factor * ground.cell_m)] = NO_SPRAY
    if ground.products:
        codes[_pooled(np.bitwise_or, sight, factor) & UNKNOWN != 0] = NO_SPRAY
    codes[_pooled(np.bitwise_and, sight, factor) & SEEN == 0] = NOT_SEEN
    weed_rows, weed_columns = np.divmod(np.flatnonzero(weeds[inner] != 0), fine.width)
    return codes, int(np.count_nonzero(codes[weed_rows // factor, weed_columns // factor] < 1 << STATE_BITS))


def _pooled(join: np.ufunc, cells: Cells, factor: int) -> Cells:
    for _ in range(2):
        cells = join.reduce(cells.reshape(-1, factor, cells.shape[1]), axis=1).T
    return cells


def _within(found: NDArray[np.bool_], factor: int, halo: int, reach: float) -> NDArray[np.bool_]:
    """Return the coarse cells that come within `reach` fine cells of the centre of a found one."""
    height, width = ((side - 2 * halo) // factor for side in found.shape)
    edges = np.flatnonzero(np.diff(found, axis=1, prepend=False, append=False))
    rows, columns = np.divmod(edges.reshape(-1, 2).T, found.shape[1] + 1)
    # The centres of the first and last cell of each run along a row, in coarse cells.
    north, west, east = (np.array([rows[0], columns[0], columns[1] - 1]) + 0.5 - halo) / factor
    radius, steps = reach / factor, np.zeros(height * (width + 1), np.intp)
    for offset in range(-math.ceil(radius), math.ceil(radius) + 1):
        row = np.floor(north) + offset
        spare = radius**2 - np.maximum(np.abs(row + 0.5 - north) - 0.5, 0) ** 2
        near = np.flatnonzero((spare >= 0) & (row >= 0) & (row < height))
        aside, firsts = np.sqrt(spare[near]), row[near].astype(np.intp) * (width + 1)
        for edge, sign in ((west[near] - aside, 1), (east[near] + aside + 1, -1)):
            steps += sign * np.bincount(firsts + edge.clip(0, width).astype(np.intp), minlength=len(steps))
    return steps.cumsum().reshape(height, -1)[:, :-1] > 0
