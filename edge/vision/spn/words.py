"""Patches into words, summed over superpixels.

Standardising, whitening and the comparison with a dictionary are all affine, so training folds them into one
matrix, and a patch's code is max(0, patch @ matrix + bias). Each cell has one patch a level, centred on it.
"""

import numpy as np
from numpy.typing import NDArray

from edge.vision.kernel import kernel
from edge.vision.spn.affine import BLOCK, Floats, affine, aligned
from edge.vision.spn.lanes import LANES, load, store
from edge.vision.spn.planes import Bytes
from edge.vision.spn.superpixels import Labels
from edge.vision.tiling.tiles import round_up

Offsets = NDArray[np.int64]


def add_words(planes: Bytes, side: int, dictionary: Floats, labels: Labels, sums: Floats, first: int) -> None:
    """Add each cell's code to sums[label, first:]. dictionary: (3 * side**2 + 1, words)."""
    band, offsets = _band_for(planes, side, labels.shape[1])
    codes = aligned(round_up(labels.shape[1], BLOCK), dictionary.shape[1])
    _add_words(planes, band, offsets, dictionary, labels, codes, sums, first)


def cut_patches(planes: Bytes, side: int, rows: int, columns: int) -> Floats:
    """Return (rows * columns, 3 * side**2): the patches exactly as `add_words` encodes them."""
    band, offsets = _band_for(planes, side, columns)
    patches = np.empty((rows, columns, len(offsets)), np.float32)
    _cut_patches(planes, band, offsets, patches)
    return patches.reshape(rows * columns, -1)


def _band_for(planes: Bytes, side: int, columns: int) -> tuple[Floats, Offsets]:
    """Return scratch for one row of patches, and where the first patch's values lie in it."""
    width = planes.shape[2] // columns * (columns + BLOCK) + side
    offsets = np.add.outer(np.arange(3 * side, dtype=np.int64) * width, np.arange(side))
    return np.zeros((3, side, width), np.float32), offsets.reshape(-1)


@kernel
def _fill_band(planes: Bytes, row: int, stride: int, band: Floats) -> None:
    """Copy the lines under one row of patches into band (3, side, width), from -1 to 1, repeating the edges."""
    _, height, width = planes.shape
    side = band.shape[1]
    border = (side - stride) // 2
    for plane in range(3):
        for line in range(side):
            source = planes[plane, min(max(row * stride - border + line, 0), height - 1)]
            target = band[plane, line]
            inner = target[border:]
            for x in range(width):
                inner[x] = np.float32(source[x]) * np.float32(1 / 128) - np.float32(1)
            for x in range(border):
                target[x] = inner[0]
                inner[width + x] = inner[width - 1]


@kernel
def _add_words(
    planes: Bytes,
    band: Floats,
    offsets: Offsets,
    dictionary: Floats,
    labels: Labels,
    codes: Floats,
    sums: Floats,
    first: int,
) -> None:
    """labels (rows, columns); codes (at least columns, words): scratch; sums (superpixels, all words)."""
    rows, columns = labels.shape
    stride, words = planes.shape[1] // rows, codes.shape[1]
    for row in range(rows):
        _fill_band(planes, row, stride, band)
        affine(band.reshape(band.size), stride, offsets, dictionary, np.float32(0), codes)
        for column in range(columns):
            at = labels[row, column] * sums.shape[1] + first
            for word in range(0, words, LANES):
                store(sums, at + word, load(sums, at + word) + load(codes, column * words + word))


@kernel
def _cut_patches(planes: Bytes, band: Floats, offsets: Offsets, patches: Floats) -> None:
    """patches (rows, columns, values)."""
    rows, columns, values = patches.shape
    stride = planes.shape[1] // rows
    flat = band.reshape(band.size)
    for row in range(rows):
        _fill_band(planes, row, stride, band)
        for column in range(columns):
            for value in range(values):
                patches[row, column, value] = flat[np.uint64(column * stride + offsets[value])]
