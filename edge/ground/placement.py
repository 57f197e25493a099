"""Puts the class scores of part of a frame onto ground cells."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.ground.grid import Indices, cells_of
from edge.ground.pose import Points
from edge.ground.projection import Rectangle, View

OUTLINE = np.linspace(0, 1, 5)
OUTLINE_ACROSS, OUTLINE_DOWN = (grid.ravel() for grid in np.meshgrid(OUTLINE, OUTLINE))
MOST_CELLS = 4_000_000


class PlacedScores(NamedTuple):
    rows: Indices  # (cells,)
    columns: Indices
    scores: NDArray[np.uint8]  # (cells, classes): the highest inside each cell
    seen: NDArray[np.bool_]  # (cells,): whether all of the cell was seen


def pooled(
    scores: NDArray[np.uint8], seen: NDArray[np.bool_], spans: Rectangle, cell_px: float
) -> tuple[NDArray[np.uint8], NDArray[np.bool_], Rectangle]:
    """Coarsen a grid of scores to about a third of a cell, which is all that the map can use."""
    left, top, right, bottom = spans
    height, width = seen.shape
    step_x, step_y = (right - left) / width, (bottom - top) / height
    factor = round(cell_px / 3 / min(step_x, step_y))
    if factor <= 1:
        return scores, seen, spans
    scores, seen = _joined(np.maximum, scores, factor), _joined(np.logical_and, seen, factor)
    return scores, seen, (left, top, left + seen.shape[1] * factor * step_x, top + seen.shape[0] * factor * step_y)


def place(
    scores: NDArray[np.uint8], seen: NDArray[np.bool_], spans: Rectangle, within: Rectangle, view: View, cell_m: float
) -> PlacedScores:
    """Return the cells whose centres show inside `within`, scored from a grid that covers `spans`.

    A cell takes the sample under its centre, so that none is left empty, and every sample that falls in it, so that
    no small weed is lost.
    """
    left, top, right, bottom = within
    outline = view.to_ground(left + OUTLINE_ACROSS * (right - left), top + OUTLINE_DOWN * (bottom - top))
    rows, columns = _cells_around(outline[np.isfinite(outline)], cell_m)
    x, y = view.to_pixels((rows + 0.5 + 1j * (columns + 0.5)) * cell_m)
    inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
    height, width = seen.shape
    step_x, step_y = (spans[2] - spans[0]) / width, (spans[3] - spans[1]) / height
    across = np.clip((x[inside] - spans[0]) / step_x, 0, width - 1).astype(np.intp)
    down = np.clip((y[inside] - spans[1]) / step_y, 0, height - 1).astype(np.intp)
    # Not seen is one more plane, so that the same maximum spreads it.
    planes = np.concatenate([scores.transpose(2, 0, 1), ~seen[None]], dtype=np.uint8).reshape(-1, seen.size)
    highest = np.zeros((len(planes), len(down) + 1), np.uint8)  # the last column takes the samples of no cell
    highest[:, :-1] = planes.take(down * width + across, axis=1)
    if len(down):
        centres = spans[0] + step_x * (np.arange(width) + 0.5), spans[1] + step_y * (np.arange(height)[:, None] + 0.5)
        owners = _owners(view.to_ground(*centres).ravel(), rows, columns, inside, cell_m)
        plane, sample = np.nonzero(planes > highest.take(owners, axis=1))
        np.maximum.at(highest.reshape(-1), plane * highest.shape[1] + owners[sample], planes[plane, sample])
    return PlacedScores(rows[inside], columns[inside], highest[:-1, :-1].T, highest[-1, :-1] == 0)


def _joined(join: np.ufunc, grid: NDArray[Any], factor: int) -> NDArray[Any]:
    """Join squares of samples. Strided slices are many times faster than `reduceat`."""
    for _ in range(2):
        joined = grid[::factor].copy(order="K")
        for offset in range(1, factor):
            part = grid[offset::factor]
            join(joined[: len(part)], part, out=joined[: len(part)])
        grid = joined.swapaxes(0, 1)
    return grid


def _cells_around(outline: Points, cell_m: float) -> tuple[Indices, Indices]:
    """Return the outline's bounding box with a border, as two grids; or nothing if it reaches towards the horizon."""
    rows, columns = cells_of(outline, cell_m)
    if not outline.size or (np.ptp(rows) + 1) * (np.ptp(columns) + 1) > MOST_CELLS:
        return rows[:0], columns[:0]
    box = np.mgrid[rows.min() - 2 : rows.max() + 3, columns.min() - 2 : columns.max() + 3]
    return box[0], box[1]


def _owners(points: Points, rows: Indices, columns: Indices, inside: NDArray[np.bool_], cell_m: float) -> Indices:
    """Return the place among the `inside` cells of each point's cell, or the number of those cells if it has none."""
    count = np.count_nonzero(inside)
    places = np.full(inside.shape, count)
    places[inside] = np.arange(count)
    # Clipping sends what is outside the box, or has no ground, to its border.
    row = np.fmin(np.fmax(points.real / cell_m - rows[0, 0], 0), len(rows) - 1).astype(np.intp)
    column = np.fmin(np.fmax(points.imag / cell_m - columns[0, 0], 0), rows.shape[1] - 1).astype(np.intp)
    return places[row, column]
