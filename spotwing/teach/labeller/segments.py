"""The plants of a picture, cut into segments of about one cell, so that a weed that touches the crop can differ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import sobel
from skimage.segmentation import watershed

from edge.vision.model import Picture

SURE, FAINT = 128, 72  # plant scores, of 255. A faint plant counts as soil until an answer says otherwise
SMALLEST_PIXELS = 4
SLIVER = 0.2  # of a cell; a smaller part of a plant joins its neighbours
COMPACTNESS = 0.01
TOUCHING = np.ones((3, 3), np.bool_)


class Segments(NamedTuple):
    """All but `numbers` have one entry for each segment."""

    numbers: NDArray[np.int32]  # (height, width): each pixel's segment, from 1; 0 is soil
    places: NDArray[np.intp]  # the column and row of a pixel well inside it
    plants: NDArray[np.intp]  # segments that are joined have the same number
    pixels: NDArray[np.intp]
    depths: NDArray[np.float64]  # how far its innermost pixel lies from soil
    peaks: NDArray[np.float64]  # the highest score on its plant, from 0 to 1

    @property
    def plant_depths(self) -> NDArray[np.float64]:
        deepest = np.zeros(self.plants.max(initial=0) + 1)
        np.maximum.at(deepest, self.plants, self.depths)
        return deepest[self.plants]

    def in_plain_view(self, cell_px: int) -> NDArray[np.bool_]:
        """Return those that a person can judge: at neither the picture's edge nor the fringe of a larger plant."""
        to_edge = np.minimum(self.places, self.numbers.shape[::-1] - self.places).min(axis=1)
        return (to_edge >= 1.5 * cell_px) & (self.depths >= np.minimum(0.8 * self.plant_depths, cell_px / 2))

    def at(self, x: int, y: int, reach: int) -> int | None:
        """Return the index of the segment nearest to a pixel, if there is one within reach."""
        top, left = max(y - reach, 0), max(x - reach, 0)
        window = self.numbers[top : y + reach + 1, left : x + reach + 1]
        rows, columns = np.nonzero(window)
        if not len(rows):
            return None
        nearest = np.hypot(rows + top - y, columns + left - x).argmin()
        return int(window[rows[nearest], columns[nearest]]) - 1


def find_segments(rgb: Picture, scores: NDArray[np.uint8], cell_px: int) -> Segments:
    """`scores` says for each pixel how surely it is a plant."""
    faint, count = ndimage.label(scores >= FAINT, TOUCHING)
    sure = scores >= SURE
    alone = np.bincount(faint[sure], minlength=count + 1) == 0
    alone[0] = False
    plants, count = ndimage.label(sure | alone[faint], TOUCHING)
    plants[(np.bincount(plants.ravel()) < SMALLEST_PIXELS)[plants]] = 0
    grown = plants > 0
    depth = ndimage.distance_transform_cdt(np.pad(grown, 1), "taxicab")[1:-1, 1:-1]
    rows, columns = _seeds(plants, np.minimum(depth, cell_px // 2) + scores / 64, cell_px)
    markers = np.zeros(plants.shape, np.int32)
    markers[rows, columns] = np.arange(1, len(rows) + 1)
    edges = sobel(rgb[..., 1] / np.float32(255))
    numbers = watershed(edges, markers, connectivity=2, mask=grown, compactness=COMPACTNESS).astype(np.int32)
    depths, peaks = np.zeros(len(rows) + 1), np.zeros(count + 1)
    np.maximum.at(depths, numbers[grown], depth[grown].astype(np.float64))
    np.maximum.at(peaks, plants[grown], scores[grown] / 255)
    pixels, own = np.bincount(numbers[grown], minlength=len(rows) + 1)[1:], plants[rows, columns].astype(np.intp)
    return Segments(numbers, np.column_stack([columns, rows]), own, pixels, depths[1:], peaks[own])


def _seeds(plants: NDArray[np.int32], inwardness: NDArray[np.float64], cell_px: int) -> tuple[NDArray[np.intp], ...]:
    """Return a row and column for each plant in each cell that it fills enough of, and one for every plant."""
    rows, columns = np.nonzero(plants)
    owners = plants[rows, columns].astype(np.int64)
    parts = (owners * plants.shape[0] + rows // cell_px) * plants.shape[1] + columns // cell_px
    off_centre = np.hypot(rows % cell_px - cell_px / 2, columns % cell_px - cell_px / 2) / cell_px
    order = np.lexsort((off_centre - inwardness[rows, columns], parts))
    _, starts, sizes = np.unique(parts[order], return_index=True, return_counts=True)
    seeds = order[starts]
    largest = np.zeros(plants.max() + 1, np.intp)
    np.maximum.at(largest, owners[seeds], sizes)
    seeds = seeds[sizes >= np.minimum(largest[owners[seeds]], SLIVER * cell_px**2)]
    return rows[seeds], columns[seeds]
