"""The evidence about each segment: appearance, size, crowding, place in a crop row, and colour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.spatial import cKDTree

from edge.vision.model import Picture
from spotwing.teach.labeller.segments import Segments

Matrix = NDArray[np.float32]
Cues = dict[str, Matrix]  # each (segments, any)

APPEARANCE = "appearance"
COMPONENTS = 64  # of appearance
SMOOTHING_CELLS = 1.7  # along a plant: one cell shows too little of it
CROWDING_CELLS = (1, 2.5, 6)
ROW_STEP_DEG = 2


class SegmentTable(NamedTuple):
    """Every segment of every picture, one after another."""

    cues: Cues  # each centred, with a mean square length of 1
    plants: NDArray[np.intp]
    places: Matrix  # in cells
    pixels: NDArray[np.intp]
    peaks: NDArray[np.float64]
    in_plain_view: NDArray[np.bool_]


def cues_of(rgb: Picture, segments: Segments, cell_px: int, appearance: NDArray[np.float16] | None) -> Cues:
    columns, rows = (segments.places // cell_px).T
    shape = tuple(-(-side // cell_px) for side in segments.numbers.shape)
    cover, depth = np.zeros(shape), np.zeros(shape)
    np.add.at(cover, (rows, columns), segments.pixels / cell_px**2)
    np.maximum.at(depth, (rows, columns), segments.depths)
    plant_pixels = np.bincount(segments.plants, segments.pixels)[segments.plants]
    grown = segments.numbers > 0
    sums = (np.bincount(segments.numbers[grown] - 1, band, len(rows)) for band in rgb[grown].T)
    red, green, blue = (np.log(total / segments.pixels + 8) for total in sums)
    cues = {
        "size": [np.log(plant_pixels), np.log(ndimage.maximum_filter(depth, 3)[rows, columns])],
        "crowding": [np.sqrt(ndimage.gaussian_filter(cover, cells)[rows, columns]) for cells in CROWDING_CELLS],
        "row": [row_strength(cover)[rows, columns]],
        "colour": [green - red, green - blue, green],
    }
    found = {name: np.column_stack(values) for name, values in cues.items()}
    found |= {} if appearance is None else {APPEARANCE: appearance}
    smoothing = _smoothing(segments, cell_px)
    return {name: smoothing @ values.astype(np.float32) for name, values in found.items()}


def row_strength(cover: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return for each cell, from 0 to 1, how much grows on the line through it, along the crop rows."""
    rows, columns = np.indices(cover.shape)
    best, strength = -1.0, np.zeros(cover.shape)
    for angle in np.radians(np.arange(0, 180, ROW_STEP_DEG)):
        across = columns * np.cos(angle) + rows * np.sin(angle)
        lines = ((across - across.min()) / 2 + 0.5).astype(np.intp)
        cells, grown = np.bincount(lines.ravel()).astype(np.float64), np.bincount(lines.ravel(), cover.ravel())
        if (explained := (grown**2 / np.maximum(cells, 1)).sum()) > best:
            # A short line across a corner proves little, so every line counts ten bare cells more.
            along = ndimage.gaussian_filter1d(grown, 1) / (ndimage.gaussian_filter1d(cells, 1) + 10)
            best, strength = explained, along[lines]
    return strength / max(strength.max(), 1e-6)


def join(segments: Sequence[Segments], cues: Sequence[Cues], cell_px: int) -> SegmentTable:
    joined = {name: _standardised(name, np.concatenate([each[name] for each in cues])) for name in cues[0]}
    firsts = np.cumsum([0, *(each.plants.max(initial=0) for each in segments)])
    return SegmentTable(
        joined,
        np.concatenate([each.plants + first for each, first in zip(segments, firsts, strict=False)]),
        np.concatenate([each.places / cell_px for each in segments]).astype(np.float32),
        np.concatenate([each.pixels for each in segments]),
        np.concatenate([each.peaks for each in segments]),
        np.concatenate([each.in_plain_view(cell_px) for each in segments]),
    )


def _standardised(name: str, values: Matrix) -> Matrix:
    values -= values.mean(axis=0)
    if name == APPEARANCE:
        sample = values[:: 1 + len(values) // 20_000]
        values = values @ np.linalg.eigh(sample.T @ sample)[1][:, -COMPONENTS:]
    else:
        values /= np.maximum(values.std(axis=0), 1e-3)
    return values / np.float32(max(np.sqrt((values**2).sum(axis=1).mean()), 1e-3))


def _smoothing(segments: Segments, cell_px: int) -> sparse.csr_array:
    """Return the matrix that averages over nearby segments of the same plant."""
    reach, count = 2.5 * SMOOTHING_CELLS, len(segments.plants)
    tree = cKDTree(np.column_stack([segments.places / cell_px, segments.plants * 2 * reach]))
    pairs = tree.sparse_distance_matrix(tree, reach, output_type="ndarray")
    weights = np.exp(-((pairs["v"] / SMOOTHING_CELLS) ** 2) / 2) * segments.pixels[pairs["j"]]
    weights = weights / np.bincount(pairs["i"], weights, count)[pairs["i"]]
    return sparse.csr_array((weights.astype(np.float32), (pairs["i"], pairs["j"])), shape=(count, count))
