"""The ground's own picture, pieced together from placed photos."""

import math
import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.ground.pose import Points
from spotwing.pages.tiles import TILE_PX, Tiles, coarser, tiles_under

MOST_TILES = 192  # 50 MB in memory, and about 4 MB in a page
OPAQUE = [0] + [255] * 255


class Mosaic:
    """Later photos cover earlier ones. The pixels grow as the ground does, so that memory stays the same."""

    def __init__(self, pixel_m: float) -> None:
        self.pixel_m = pixel_m
        self.tiles: Tiles = {}
        self._lock = threading.Lock()

    def add(self, photo: Image.Image | NDArray[np.uint8], corners: Points | Sequence[complex]) -> None:
        """`corners` are the places of its top left, top right, bottom right and bottom left. Black is no data."""
        rgb, places = np.asarray(photo.convert("RGB") if isinstance(photo, Image.Image) else photo), np.array(corners)
        area_m2 = abs(((places[2] - places[0]).conjugate() * (places[3] - places[1])).imag) / 2
        if not (rgb.size and 0 < area_m2 < math.inf):  # a corner above the horizon is NaN
            return
        own_m = math.sqrt(area_m2 / rgb[..., 0].size)
        with self._lock:
            if not self.tiles:
                self.pixel_m = max(self.pixel_m, own_m)
            while len(self.tiles.keys() | (under := self._under(places))) > MOST_TILES or not under:
                self.tiles, self.pixel_m = coarser(self.tiles, 2), 2 * self.pixel_m
            step = max(round(self.pixel_m / own_m / 2), 1)
            small = Image.fromarray(rgb[step // 2 :: step, step // 2 :: step] if min(rgb.shape[:2]) > step else rgb)
            self._paint(small.reduce(2) if self.pixel_m > 1.5 * step * own_m else small, places)

    def _window(self, places: Points) -> tuple[int, int, int, int]:
        row, column = (math.floor(axis.min() / self.pixel_m) for axis in (places.real, places.imag))
        north, east = (math.floor(axis.max() / self.pixel_m) + 1 for axis in (places.real, places.imag))
        return row, column, north - row, east - column

    def _under(self, places: Points) -> set[tuple[int, int]]:
        """Return no tiles if there would be far too many to list."""
        window = self._window(places)
        return {key for key, _ in tiles_under(*window)} if max(window[2:]) < MOST_TILES * TILE_PX else set()

    def _paint(self, photo: Image.Image, places: Points) -> None:
        row, column, height, width = window = self._window(places)
        x, y = places.imag / self.pixel_m - column, row + height - places.real / self.pixel_m
        u, v = np.array([0, 1, 1, 0]) * photo.width, np.array([0, 0, 1, 1]) * photo.height
        one, zero = np.ones(4), np.zeros(4)
        equations = np.hstack(
            [[x, y, one, zero, zero, zero, -u * x, -u * y], [zero, zero, zero, x, y, one, -v * x, -v * y]]
        )
        homography = np.linalg.lstsq(equations.T, np.r_[u, v], rcond=None)[0]
        placed = photo.transform((width, height), Image.Transform.PERSPECTIVE, homography.tolist())
        mask = placed.convert("L").point(OPAQUE)
        placed.putalpha(mask)
        for key, (left, top) in tiles_under(*window):
            if key not in self.tiles and mask.crop((-left, -top, TILE_PX - left, TILE_PX - top)).getbbox():
                self.tiles[key] = Image.new("RGBA", (TILE_PX, TILE_PX))
            if key in self.tiles:
                self.tiles[key].paste(placed, (left, top), mask)
