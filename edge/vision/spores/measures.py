"""The six measurements of a spore in Li and others' method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage import measure

from edge.vision.model import Picture
from edge.vision.spores.outlines import Mask, ellipse_axes_px

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
GREY_LEVELS = 32
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))  # rows down, columns right


class Measures(NamedTuple):
    long_axis_px: float  # the greatest distance between a calliper's jaws
    short_axis_px: float  # the least
    ellipse_short_axis_px: float  # of the ellipse with the same second moments
    area_px2: float
    perimeter_px: float
    inertia: float  # grey-level co-occurrence contrast

    def named(self, um_per_px: float | None) -> dict[str, float]:
        """Return the measures by name, in micrometres if the scale is known."""
        if um_per_px is None:
            return self._asdict()
        scaled = np.array(self) * um_per_px ** np.array([1, 1, 1, 2, 1, 0])
        return {name.replace("_px", "_um"): float(size) for name, size in zip(self._fields, scaled, strict=True)}


def measure_spore(pixels: Picture, mask: Mask) -> Measures:
    widths_px = _calliper_widths(mask)
    levels = np.floor(np.rint(pixels @ LUMA) * (GREY_LEVELS / 256))
    return Measures(
        float(widths_px.max()),
        float(widths_px.min()),
        float(ellipse_axes_px(mask)[0]),
        float(mask.sum()),
        float(measure.perimeter_crofton(mask)),  # counting boundary steps would overstate a circle's by 5%
        inertia(levels, mask, 1),
    )


def inertia(grey: NDArray[np.floating], mask: Mask, step_px: int) -> float:
    """Return the mean squared difference of pixels `step_px` apart within the mask, averaged over four directions."""
    height, width = mask.shape
    means = []
    for down, right in np.array(DIRECTIONS) * step_px:
        first = np.s_[: height - down, max(0, -right) : width - max(0, right)]
        second = np.s_[down:, max(0, right) : width - max(0, -right)]
        steps = (grey[first] - grey[second])[mask[first] & mask[second]]
        means.append(steps @ steps / max(1, steps.size))
    return float(np.mean(means))


def _calliper_widths(mask: Mask) -> NDArray[np.float64]:
    """Return the width across each of 180 directions, from the two ends of each row."""
    rows = np.flatnonzero(mask.any(axis=1))
    ends = np.concatenate([mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)])
    angles = np.radians(np.arange(180))
    along = np.outer(np.tile(rows, 2), np.sin(angles)) + np.outer(ends, np.cos(angles))
    return np.ptp(along, axis=0) + 0.5  # the outermost centres lie, on average, a quarter of a pixel inside
