"""Paints boxes and outlines onto a grid: class masks for `scan`, and scores for the boom."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.vision.detection.boxes import Detections, Floats, Outline
from edge.vision.detection.inputs import DetectorInput
from edge.vision.evidence import Region
from edge.vision.findings import NOT_SEEN

_BAND_ROWS = 128  # an outline that fills a large picture would take nine bytes a pixel in one piece
_Patch = tuple[tuple[slice, slice], NDArray[np.bool_] | bool]


def class_mask(found: Detections, unseen: NDArray[np.bool_], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Return each pixel's class, counted from 1, where the better of two objects wins; 0 is the background."""
    mask = np.zeros(size[::-1], np.uint8)
    for row in np.argsort(found.scores, kind="stable"):
        for cells, inside in _patches(found, row, Region(0, 0, *size), mask.shape):
            np.copyto(mask[cells], np.uint8(found.labels[row] + 1), where=inside)
    if unseen.any():
        mask[np.asarray(Image.fromarray(unseen).resize(size, Image.Resampling.NEAREST))] = NOT_SEEN
    return mask


def score_grid(found: Detections, region: Region, shape: tuple[int, int], class_count: int) -> NDArray[np.uint8]:
    """Return (rows, columns, classes) over a region: the best score of any object of each class on each cell."""
    grid = np.zeros((*shape, class_count), np.uint8)
    for row in np.argsort(found.scores, kind="stable"):
        score = np.uint8(round(255 * min(float(found.scores[row]), 1.0)))
        for cells, inside in _patches(found, row, region, shape):
            np.copyto(grid[..., found.labels[row]][cells], score, where=inside)
    return grid


def mark(grid: NDArray[np.bool_], region: Region, cells: NDArray[np.bool_], view: DetectorInput) -> None:
    """Set the cells of a grid over `region` whose centres lie on set cells of a grid over a view's pixels."""
    targets, sources = [], []
    for axis, side in ((0, 1), (1, 0)):
        centres = (
            region[side] + (np.arange(grid.shape[axis]) + 0.5) * (region[side + 2] - region[side]) / grid.shape[axis]
        )
        targets.append(np.flatnonzero((centres >= view.window[side]) & (centres < view.window[side + 2])))
        shares = (centres[targets[-1]] - view.shift[side]) / view.gain[side] / view.pixels.shape[axis]
        sources.append(np.minimum(shares * cells.shape[axis], cells.shape[axis] - 1).astype(np.intp))
    grid[np.ix_(*targets)] |= cells[np.ix_(*sources)]


def _patches(found: Detections, row: int, region: Region, shape: tuple[int, ...]) -> Iterator[_Patch]:
    """Yield the cells of one object: all that its box touches, or those whose centre lies inside its outline."""
    origin, limits = np.tile(region[:2], 2), np.tile(shape[::-1], 2)
    cell_px = (np.tile(region[2:], 2) - origin) / limits
    if found.outlines is None:
        box = (found.xyxy[row] - origin) / cell_px
        left, top, right, bottom = np.clip([*np.floor(box[:2]), *np.ceil(box[2:])], 0, limits).astype(int)
        yield (slice(top, bottom), slice(left, right)), True
        return
    for outline in found.outlines[row]:
        left, first, right, last = np.clip(np.rint((outline.box - origin) / cell_px), 0, limits).astype(int)
        for top in range(first, last if right > left else first, _BAND_ROWS):
            bottom = min(top + _BAND_ROWS, last)
            inside = _inside(
                outline, np.array([left, top, right, bottom]) * cell_px + origin, (right - left, bottom - top)
            )
            yield (slice(top, bottom), slice(left, right)), inside


def _inside(outline: Outline, xyxy: Floats, size: tuple[int, int]) -> NDArray[np.bool_]:
    limits, origin = np.tile(outline.logits.shape[::-1], 2), np.tile(outline.extent[:2], 2)
    box = np.clip((xyxy - origin) / (np.tile(outline.extent[2:], 2) - origin) * limits, 0, limits)
    return np.asarray(Image.fromarray(outline.logits).resize(size, Image.Resampling.BILINEAR, tuple(box))) > 0
