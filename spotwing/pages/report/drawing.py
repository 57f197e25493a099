"""The field map as pictures: turned so that its long side lies across the page, and cut into rows if it is narrow."""

import cmath
import math
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image, ImageDraw

from edge.ground.grid import Grid
from edge.ground.zones.permitted import Zones
from spotwing.maps.ground import TILE, CellState, CellWindow, GroundMap

# Later entries win where one pixel holds several cells, so that nothing small and bad is averaged away.
COLOURS = {
    CellState.OUTSIDE: "#ffffff",
    CellState.CLEAN: "#cfe6bd",
    CellState.NOT_SEEN: "#9a9a9a",
    CellState.LEFT_ALONE: "#f0c83c",
    CellState.UNKNOWN: "#3c3c3c",
    CellState.SPRAYED: "#2b7bd1",
    CellState.MISSED: "#d7263d",
}
FIELD_COLOUR, ZONE_COLOUR = "#333333", "#e08a00"
LARGEST_PX = 3000
ROW_PX = 1600
FLATTEST = 8.0  # length over width of one row
MOST_ROWS = 8


class Drawing(NamedTuple):
    rows: list[Image.Image]
    row_m: float
    north_deg: float  # clockwise from the top of the page


def draw_map(ground: GroundMap, wetted: Grid | None, zones: Zones) -> Drawing | None:
    if next(ground.tiles(), None) is None:
        return None
    mosaic, top_left, factor = _mosaic(ground, wetted)
    rows, columns = np.nonzero(np.asarray(mosaic))
    mapped = top_left + factor * (columns + 0.5 + 1j * (rows + 0.5))  # x east, y south
    turn = cmath.exp(-0.5j * cmath.phase(np.sum((mapped - mapped.mean()) ** 2)))  # the principal axis onto x
    mapped *= turn
    low = complex(mapped.real.min(), mapped.imag.min()) - 4 * factor * (1 + 1j)
    size = complex(mapped.real.max(), mapped.imag.max()) + 4 * factor * (1 + 1j) - low
    count = min(math.ceil(size.real / size.imag / FLATTEST), MOST_ROWS)
    zoom = count * ROW_PX / max(size.real, size.imag)

    step, start = 1 / (zoom * turn * factor), (low / turn - top_left) / factor
    affine = (step.real, -step.imag, start.real, step.imag, step.real, start.imag)
    strip = mosaic.transform((count * ROW_PX, math.ceil(size.imag * zoom)), Image.Transform.AFFINE, affine)
    strip.putpalette(bytes.fromhex("".join(colour[1:] for colour in [*COLOURS.values(), FIELD_COLOUR, ZONE_COLOUR])))
    pen = ImageDraw.Draw(strip)
    for index, shape in enumerate((zones.field, zones.no_spray), start=len(COLOURS)):
        for ring in shapely.get_rings(shapely.get_parts(shape)):
            east, north = shapely.get_coordinates(ring).T / ground.cell_m
            points = ((east - 1j * north) * turn - low) * zoom
            pen.line(list(zip(points.real, points.imag, strict=True)), index, width=3)
    parts = [strip.crop((row * ROW_PX, 0, (row + 1) * ROW_PX, strip.height)) for row in range(count)]
    return Drawing(parts, ROW_PX / zoom * ground.cell_m, math.degrees(cmath.phase(turn)))


def _mosaic(ground: GroundMap, wetted: Grid | None) -> tuple[Image.Image, complex, int]:
    """Return the map with north up, its top left corner in cells, and the cells along one pixel."""
    extent = ground.extent()
    factor = min(2 ** max(math.ceil(math.log2(max(extent[2:]) / LARGEST_PX)), 0), TILE)
    whole, ranks = _whole_pixels(extent, factor), np.argsort(list(COLOURS)).astype(np.uint8)
    mosaic, north = Image.new("L", (whole.width // factor, whole.height // factor)), whole.row + whole.height
    for tile in (_whole_pixels(tile, factor) for tile in ground.tiles()):
        cells = ranks[ground.states(tile, wetted=wetted)].reshape(-1, factor, tile.width // factor, factor)
        corner = ((tile.column - whole.column) // factor, (north - tile.row - tile.height) // factor)
        mosaic.paste(Image.fromarray(cells.max(axis=(1, 3))[::-1]), corner)
    return mosaic, complex(whole.column, -north), factor


def _whole_pixels(window: CellWindow, factor: int) -> CellWindow:
    south, west = window.row // factor * factor, window.column // factor * factor
    height, width = window.row + window.height - south, window.column + window.width - west
    return CellWindow(south, west, height + -height % factor, width + -width % factor)
