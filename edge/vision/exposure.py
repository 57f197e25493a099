"""Where a picture is black or blown out, and so shows nothing."""

import numpy as np
from numpy.typing import NDArray

from edge.vision.model import Picture

BLOCK_PX = 32  # smaller patches are shadows and glints, which a model reads from their surroundings
BLACK = 16  # above the noise of a capped lens
BLOWN_OUT = 246
SAMPLE_PX = 4


def exposed(rgb: Picture, rows: int, columns: int) -> NDArray[np.bool_]:
    """Return an even grid over `rgb` that is False in blocks with nothing but black, or nothing but white."""
    height, width, _ = rgb.shape
    # One pixel clears nearly every block, so the others are read only in rows of blocks that it leaves in doubt.
    corners = rgb[::BLOCK_PX, ::BLOCK_PX, 1]
    blank = (corners <= BLACK) | (corners >= BLOWN_OUT)
    for step in range(1, 4):  # and a few more pixels of the doubtful blocks clear nearly all of those
        down, across = (
            np.minimum(BLOCK_PX * at + 2 * SAMPLE_PX * step, size - 1)
            for at, size in zip(np.nonzero(blank), rgb.shape, strict=False)
        )
        green = rgb[down, across, 1]
        blank[blank] = (green <= BLACK) | (green >= BLOWN_OUT)
    if not blank.any():
        return np.ones((rows, columns), np.bool_)
    starts = np.arange(0, width * 3, BLOCK_PX * 3)
    for row in np.flatnonzero(blank.any(axis=1)):
        band = rgb[row * BLOCK_PX : (row + 1) * BLOCK_PX : SAMPLE_PX].reshape(-1, width * 3)
        brightest, darkest = np.maximum.reduceat(band.max(0), starts), np.minimum.reduceat(band.min(0), starts)
        blank[row] = (brightest <= BLACK) | (darkest >= BLOWN_OUT)
    if not blank.any():
        return np.ones((rows, columns), np.bool_)
    # The edge of a blank area runs through the blocks around it, where each cell is judged by its own centre.
    near = np.pad(blank, 1)
    near = near[:-2] | near[1:-1] | near[2:]
    near = near[:, :-2] | near[:, 1:-1] | near[:, 2:]
    down, across = _centres(rows, height), _centres(columns, width)
    blank, near = (blocks[:, across // BLOCK_PX][down // BLOCK_PX] for blocks in (blank, near & ~blank))
    edge = np.nonzero(near)
    centres = rgb[down[edge[0]], across[edge[1]]]
    blank[edge] = (centres.max(axis=1) <= BLACK) | (centres.min(axis=1) >= BLOWN_OUT)
    return ~blank


def is_blank(rgb: Picture) -> bool:
    """Return whether the whole picture is black or blown out."""
    sample = rgb[::BLOCK_PX, ::BLOCK_PX]
    if sample.max() > BLACK and sample.min() < BLOWN_OUT:
        return False
    return bool(rgb.max() <= BLACK or rgb.min() >= BLOWN_OUT)


def _centres(cells: int, length: int) -> NDArray[np.intp]:
    return (2 * np.arange(cells) + 1) * length // (2 * cells)
