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


class Outlines(NamedTuple):
    """A model's answer for each pixel of a region, and which of its cells were seen."""

    region: Region
    labels: NDArray[np.uint8]
    seen: NDArray[np.bool_]


def paint(cells: Cells, core: Region, mask: NDArray[np.uint8], zoom: float) -> NDArray[np.int64]:
    """Write `core` into a mask that has `zoom` working pixels to each of its own, and count each class's pixels."""
    factor = min(max(round(cells.stride / zoom), 1), LARGEST_CELL_PX)
    counts = []
    for band in _bands(core, cells.stride, zoom):
        # One more cell on each side lets outlines run smoothly across the seams.
        near = cells.touching(Region(band.left - 1, band.top - 1, band.right + 1, band.bottom + 1))
        outlines = Outlines(near.region, _hidden(trace_classes(near.scores, factor), near.seen, factor), near.seen)
        counts.append(_copy_band(outlines, factor / (cells.stride / zoom), band, mask, zoom, len(cells.scores)))
    return np.sum(counts, axis=0)


def paint_outlines(
    found: Outlines, core: Region, mask: NDArray[np.uint8], zoom: float, classes: int
) -> NDArray[np.int64]:
    """Do as `paint` does, for a model that classes each working pixel itself."""
    stride = len(found.labels) // len(found.seen)
    _hidden(found.labels, found.seen, stride)
    return np.sum([_copy_band(found, zoom, band, mask, zoom, classes) for band in _bands(core, stride, zoom)], axis=0)


def hide_zones(mask: NDArray[np.uint8], zones: NDArray[np.bool_]) -> None:
    """Mark as not seen the parts of a mask under the set cells of an even grid."""
    rows, columns = (np.arange(count + 1) * side // count for count, side in zip(zones.shape, mask.shape, strict=True))
    for row, column in np.argwhere(zones):
        mask[rows[row] : rows[row + 1], columns[column] : columns[column + 1]] = NOT_SEEN


def count_classes(mask: NDArray[np.uint8], classes: int, all_seen: bool) -> NDArray[np.int64]:
    # The first two classes follow from the rest, which saves a pass over the pixels for each.
    others = [np.count_nonzero(mask == label) for label in range(2, classes)]
    not_first, unseen = np.count_nonzero(mask), 0 if all_seen else np.count_nonzero(mask == NOT_SEEN)
    return np.array([mask.size - not_first, not_first - unseen - sum(others), *others])[:classes]


def _bands(core: Region, stride: int, zoom: float) -> list[Region]:
    rows = max(4, int(BAND_PIXELS * min(zoom, 1) ** 2) // (core.right - core.left) // stride) * stride
    return [core._replace(top=top, bottom=min(top + rows, core.bottom)) for top in range(core.top, core.bottom, rows)]


def _hidden(labels: NDArray[np.uint8], seen: NDArray[np.bool_], factor: int) -> NDArray[np.uint8]:
    if not seen.all():
        labels |= enlarge((~seen).view(np.uint8) * np.uint8(NOT_SEEN), factor)
    return labels


def _copy_band(
    found: Outlines, density: float, band: Region, mask: NDArray[np.uint8], zoom: float, classes: int
) -> NDArray[np.int64]:
    """`density` is the number of labels to one pixel of the mask."""
    left, top, right, bottom = (round(edge / zoom) for edge in band)
    target = mask[top:bottom, left:right]
    x, y = left - found.region.left / zoom, top - found.region.top / zoom
    if density == 1 and x.is_integer() and y.is_integer():
        target[:] = found.labels[int(y) : int(y) + target.shape[0], int(x) : int(x) + target.shape[1]]
    else:
        rows = ((np.arange(target.shape[0]) + y + 0.5) * density).astype(np.intp)
        columns = ((np.arange(target.shape[1]) + x + 0.5) * density).astype(np.intp)
        target[:] = found.labels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    return count_classes(target, classes, bool(found.seen.all()))
