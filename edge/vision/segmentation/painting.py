"""From a tile's cells of scores to its part of a full-size mask."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.vision.evidence import Region
from edge.vision.findings import NOT_SEEN
from edge.vision.segmentation.upsampling import enlarge, trace_classes

LARGEST_CELL_PX = 64  # beyond this, outlines are traced coarser and repeated
BAND_PIXELS = 2**21  # painted and counted at once, while they are in the processor's cache


class Cells(NamedTuple):
    """A model's answer on a grid. Lengths are in working pixels."""

    region: Region
    stride: int
    scores: NDArray[np.uint8]  # (classes, rows, columns)
    seen: NDArray[np.bool_]

    def touching(self, part: Region) -> "Cells":
        (x, y, _, _), stride, (rows, columns) = self.region, self.stride, self.seen.shape
        left, top = max(0, (part.left - x) // stride), max(0, (part.top - y) // stride)
        right, bottom = min(columns, -((x - part.right) // stride)), min(rows, -((y - part.bottom) // stride))
        region = Region(x + left * stride, y + top * stride, x + right * stride, y + bottom * stride)
        return Cells(region, stride, self.scores[:, top:bottom, left:right], self.seen[top:bottom, left:right])


def paint(cells: Cells, core: Region, mask: NDArray[np.uint8], zoom: float) -> NDArray[np.int64]:
    """Write `core` into a mask that has `zoom` working pixels to each of its own, and count each class's pixels."""
    rows = max(4, int(BAND_PIXELS * min(zoom, 1) ** 2) // (core.right - core.left) // cells.stride) * cells.stride
    tops = range(core.top, core.bottom, rows)
    bands = (core._replace(top=top, bottom=min(top + rows, core.bottom)) for top in tops)
    return np.sum([_paint_band(cells, band, mask, zoom) for band in bands], axis=0)


def _paint_band(cells: Cells, band: Region, mask: NDArray[np.uint8], zoom: float) -> NDArray[np.int64]:
    # One more cell on each side lets outlines run smoothly across the seams.
    cells = cells.touching(Region(band.left - 1, band.top - 1, band.right + 1, band.bottom + 1))
    left, top, right, bottom = (round(edge / zoom) for edge in band)
    target = mask[top:bottom, left:right]
    cell_px = cells.stride / zoom
    factor = min(max(round(cell_px), 1), LARGEST_CELL_PX)
    classes = trace_classes(cells.scores, factor)
    all_seen = cells.seen.all()
    if not all_seen:
        classes |= enlarge((~cells.seen).view(np.uint8) * np.uint8(NOT_SEEN), factor)
    x, y = left - cells.region.left / zoom, top - cells.region.top / zoom
    if cell_px == factor and x.is_integer() and y.is_integer():
        target[:] = classes[int(y) : int(y) + target.shape[0], int(x) : int(x) + target.shape[1]]
    else:
        rows = ((np.arange(target.shape[0]) + y + 0.5) * (factor / cell_px)).astype(np.intp)
        columns = ((np.arange(target.shape[1]) + x + 0.5) * (factor / cell_px)).astype(np.intp)
        target[:] = classes.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    # The first two classes follow from the rest, which saves a pass over the pixels for each.
    others = [np.count_nonzero(target == label) for label in range(2, len(cells.scores))]
    not_first, unseen = np.count_nonzero(target), 0 if all_seen else np.count_nonzero(target == NOT_SEEN)
    return np.array([target.size - not_first, not_first - unseen - sum(others), *others])[: len(cells.scores)]
