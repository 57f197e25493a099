"""A picture at a half, a quarter and an eighth of its size, as planes of brightness, greenness and redness.

The two colour planes are ratios, so that a leaf reads much the same in sun and in shade.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from edge.vision.kernel import kernel

Bytes = NDArray[np.uint8]

CELL_PX = 8  # the side of a pixel of the last level: the unit of superpixels, patches and scores
LEVELS = 3
DARK_SUM = 120  # added to a block's sum of twelve values, so that noise in shadow has no colour
COLOUR_GAIN = 200
BLACK = 20  # brightness of a block whose values average 1.5, as black does after JPEG


def reduce(rgb: Bytes) -> list[Bytes]:
    """Return LEVELS arrays (3, rows, columns), each half the last. The picture's sides are multiples of CELL_PX."""
    height, width, _ = rgb.shape
    if rgb.strides[1:] != (3, 1) or rgb.strides[0] < 3 * width:
        rgb = rgb.copy()
    # A tile is a view into a frame. Seen as one run of bytes it needs no copy, and the loops still vectorise.
    run = as_strided(rgb, ((height - 1) * rgb.strides[0] + 3 * width,), (1,), writeable=False)
    levels = [np.empty((3, height >> level, width >> level), np.uint8) for level in range(1, LEVELS + 1)]
    _to_planes(run, rgb.strides[0], np.empty(3 * width, np.uint16), levels[0])
    for level in range(1, LEVELS):
        _halve(levels[level - 1].reshape(-1, width >> level), levels[level].reshape(-1, width >> level + 1))
    return levels


def lit_cells(levels: list[Bytes]) -> NDArray[np.bool_]:
    """Return (rows, columns): False for cells beside pure black, such as the outside of a cut-out segment."""
    _, rows, columns = levels[-1].shape
    if levels[1][0].min() > BLACK:
        return np.ones((rows, columns), np.bool_)
    # The widest patch spans six blocks of this level, and a block that the outline crosses lies beside a black one.
    lit = np.pad(levels[1][0] > BLACK, 3, constant_values=True)
    across = np.logical_and.reduce([lit[:, shift : shift + 2 * columns : 2] for shift in range(8)])
    return np.logical_and.reduce([across[shift : shift + 2 * rows : 2] for shift in range(8)])


@kernel
def _to_planes(run: Bytes, row_bytes: int, pair: NDArray[np.uint16], out: Bytes) -> None:
    """run: RGB rows, `row_bytes` apart; pair (6 * columns,): scratch; out (3, rows, columns)."""
    middle, top, zero = np.float32(128.5), np.float32(255), np.float32(0)
    for y in range(out.shape[1]):
        upper, lower = run[2 * y * row_bytes :], run[(2 * y + 1) * row_bytes :]
        for at in range(len(pair)):
            pair[at] = upper[at] + lower[at]
        brightness, greenness, redness = out[0, y], out[1, y], out[2, y]
        for x in range(out.shape[2]):
            red = np.float32(np.int32(pair[6 * x] + pair[6 * x + 3]))
            green = np.float32(np.int32(pair[6 * x + 1] + pair[6 * x + 4]))
            blue = np.float32(np.int32(pair[6 * x + 2] + pair[6 * x + 5]))
            total = red + green + blue
            gain = np.float32(COLOUR_GAIN) / (total + np.float32(DARK_SUM))
            brightness[x] = np.int32(math.sqrt(total * np.float32(255 / 12)) + np.float32(0.5))
            greenness[x] = np.int32(min(max((green + green - red - blue) * gain + middle, zero), top))
            redness[x] = np.int32(min(max((red - blue) * gain + middle, zero), top))


@kernel
def _halve(plane: Bytes, out: Bytes) -> None:
    """plane (2 * rows, 2 * columns); out (rows, columns)."""
    for y in range(out.shape[0]):
        upper, lower, row = plane[2 * y], plane[2 * y + 1], out[y]
        for x in range(len(row)):
            row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2
