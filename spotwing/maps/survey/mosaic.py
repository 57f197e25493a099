"""Maps a GeoTIFF orthomosaic, a window at a time."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from edge.errors import InputError
from edge.ground.fix import PLAIN_FIX_M
from edge.ground.pose import Floats, Points
from edge.ground.projection import View
from edge.ground.weed_map import Marks
from edge.vision.evidence import Region
from edge.vision.model import Picture
from models.datasets.survey.orthomosaic import Orthomosaic, open_orthomosaic
from spotwing.maps.survey.surveyor import PREVIEWS_PX, Survey, Surveyor, corners_of
from spotwing.pages.mosaic import Mosaic

SIDE_PX = 3072
MARGIN_PX = 64  # of context around a window
BAND_PX = 14_000_000  # read at once from a file in strips, whose every strip spans its whole width
READING_MB = 72  # GDAL's cache and masks
WIDEST_M = 20_000.0


class FlatView(View):
    """A part of an orthomosaic, small enough that its projection is the same all over it."""

    def __init__(self, mosaic: Orthomosaic, window: Region) -> None:
        left, top, right, bottom = window
        north_m, east_m = mosaic.local_frame.to_metres(
            *mosaic.to_degrees(np.array([left, right, left]), np.array([top, top, bottom]))
        )
        self._corner, across, down = north_m + 1j * east_m
        self._across, self._down = (across - self._corner) / (right - left), (down - self._corner) / (bottom - top)

    def to_ground(self, columns: Floats, rows: Floats) -> Points:
        return self._corner + columns * self._across + rows * self._down

    def to_pixels(self, points: Points) -> tuple[Floats, Floats]:
        offsets = points - self._corner
        columns = (offsets / self._down).imag / (self._across / self._down).imag
        return columns, (offsets / self._across).imag / (self._down / self._across).imag


def map_orthomosaic(path: Path, surveyor: Surveyor) -> Survey:
    with open_orthomosaic(path) as mosaic:
        surveyor.check_scale(str(path), mosaic.gsd_mm)
        (width, height), gsd_m = mosaic.size, mosaic.gsd_mm / 1000
        if max(width, height) * gsd_m > WIDEST_M:
            raise InputError(f"{path}: spans more than {WIDEST_M / 1000:g} km. Cut it into farms.")
        across, down = (
            (width, min(max(BAND_PX // width, 4 * MARGIN_PX), SIDE_PX)) if mosaic.in_strips else (SIDE_PX,) * 2
        )
        area_m2, picture_px = width * height * gsd_m**2, min(across, width) * (down + 2 * MARGIN_PX)
        ground = surveyor.new_map(mosaic.local_frame, mosaic.gsd_mm, area_m2, picture_px, READING_MB)

        def scan(part: tuple[Picture, Region, View]) -> list[Marks]:
            rgb, region, view = part
            preview = rgb[region.top : region.bottom : step, region.left : region.right : step]
            picture.add(preview, corners_of(region, view))
            return surveyor.marks(surveyor.scan(*part, ground.cell_m), region, view, ground.cell_m)

        picture, step = Mosaic(0.0), math.ceil(math.sqrt(width * height / PREVIEWS_PX))
        bands = _cut(Region(0, 0, width, height), across, down)
        # A chain lets go of one band's pixels before it reads the next.
        parts = chain.from_iterable(_parts(mosaic, band) for band in surveyor.progress(bands, "Mapping", len(bands)))
        for found in surveyor.each(scan, parts):
            for marks in found:
                ground.mark(marks)
    return Survey(ground, PLAIN_FIX_M, 1, [], [], picture)


def _parts(mosaic: Orthomosaic, band: Region) -> Iterator[tuple[Picture, Region, View]]:
    """Yield pictures, the region of each to class, and where they lie."""
    outer = _with_margin(band, mosaic.size)
    if (rgb := mosaic.read(outer)) is None:
        return
    for core in _cut(band, SIDE_PX, SIDE_PX):
        window = _with_margin(core, mosaic.size)
        inner = Region(
            core.left - window.left, core.top - window.top, core.right - window.left, core.bottom - window.top
        )
        yield rgb[:, window.left - outer.left : window.right - outer.left], inner, FlatView(mosaic, window)


def _cut(region: Region, across: int, down: int) -> list[Region]:
    """Cut one margin late, so that windows start on the edges of the file's own tiles, and fewer are decoded twice."""
    left, top, right, bottom = region
    columns = [left, *range(left + MARGIN_PX + across, right, across), right]
    rows = [top, *range(top + MARGIN_PX + down, bottom, down), bottom]
    return [Region(x0, y0, x1, y1) for y0, y1 in pairwise(rows) for x0, x1 in pairwise(columns)]


def _with_margin(region: Region, size: tuple[int, int]) -> Region:
    grown = np.add(region, (-MARGIN_PX, -MARGIN_PX, MARGIN_PX, MARGIN_PX))
    return Region(*np.clip(grown, 0, size * 2).tolist())
