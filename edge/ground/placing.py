"""Puts the class scores of part of a frame onto ground cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.ground.grid import Indices, cells_of
from edge.ground.projection import Rectangle, View

THIRDS = np.array([-1, 0, 1])[:, None] / 3
OUTLINE = np.linspace(0, 1, 5)
OUTLINE_ACROSS, OUTLINE_DOWN = (grid.ravel() for grid in np.meshgrid(OUTLINE, OUTLINE))
MOST_CELLS = 4_000_000


class Sighting(NamedTuple):
    rows: Indices  # (cells,)
    columns: Indices
    scores: NDArray[np.uint8]  # (cells, classes): the highest inside each cell
    seen: NDArray[np.bool_]  # (cells,): whether all of the cell was seen


def pooled(
    scores: NDArray[np.uint8], seen: NDArray[np.bool_], spans: Rectangle, cell_px: float
) -> tuple[NDArray[np.uint8], NDArray[np.bool_], Rectangle]:
    """Coarsen a grid of scores to a third of a cell or more, so that `place` skips none of them."""
    left, top, right, bottom = spans
    height, width = seen.shape
    step_x, step_y = (right - left) / width, (bottom - top) / height
    factor = int(np.ceil(cell_px / 3 / min(step_x, step_y)))
    if factor <= 1:
        return scores, seen, spans
    for axis, size in enumerate((height, width)):
        starts = np.arange(0, size, factor)
        scores, seen = np.maximum.reduceat(scores, starts, axis), np.logical_and.reduceat(seen, starts, axis)
    return scores, seen, (left, top, left + seen.shape[1] * factor * step_x, top + seen.shape[0] * factor * step_y)


def place(
    scores: NDArray[np.uint8], seen: NDArray[np.bool_], spans: Rectangle, within: Rectangle, view: View, cell_m: float
) -> Sighting:
    """Return the cells whose centres show inside `within`, scored from a `pooled` grid that covers `spans`."""
    left, top, right, bottom = within
    outline = view.to_ground(left + OUTLINE_ACROSS * (right - left), top + OUTLINE_DOWN * (bottom - top))
    rows, columns = _cells_around(outline[np.isfinite(outline)], cell_m)
    x, y = view.to_pixels((rows + 0.5 + 1j * (columns + 0.5)) * cell_m)
    inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
    cell_px = np.nan_to_num(1000 * cell_m / view.gsd_mm(within))
    height, width = seen.shape
    across = (x[inside] + THIRDS * cell_px - spans[0]) * (width / (spans[2] - spans[0]))
    down = (y[inside] + THIRDS * cell_px - spans[1]) * (height / (spans[3] - spans[1]))
    across, down = np.clip(across, 0, width - 1).astype(np.intp), np.clip(down, 0, height - 1).astype(np.intp)
    samples = (down[:, None] * width + across).reshape(9, -1)
    highest = scores.reshape(height * width, -1).take(samples, axis=0).max(axis=0)
    return Sighting(rows[inside], columns[inside], highest, seen.take(samples).all(axis=0))


def _cells_around(outline: NDArray[np.complex128], cell_m: float) -> tuple[Indices, Indices]:
    """Return every cell of the outline's bounding box, or none if it reaches towards the horizon."""
    rows, columns = cells_of(outline, cell_m)
    if not outline.size or (np.ptp(rows) + 1) * (np.ptp(columns) + 1) > MOST_CELLS:
        return rows[:0], columns[:0]
    box = np.mgrid[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return box[0].ravel(), box[1].ravel()
