"""A view that traces a few rays and interpolates between them, since undoing a lens for every score is slow."""

import numpy as np

from edge.ground.pose import Floats, Points
from edge.ground.projection import Rectangle, View

KNOTS = 33  # along each side; between them, even a strongly bent lens is straight to within a pixel


class InterpolatedView(View):
    def __init__(self, view: View, region: Rectangle) -> None:
        self._view, self._region = view, region
        self._knots = view.to_ground(np.linspace(*region[::2], KNOTS), np.linspace(*region[1::2], KNOTS)[:, None])

    def to_pixels(self, points: Points) -> tuple[Floats, Floats]:
        return self._view.to_pixels(points)

    def to_ground(self, columns: Floats, rows: Floats) -> Points:
        """Rows of shape (n, 1) span a grid with the columns. Just outside the region, the result is extrapolated."""
        (across, right), (down, lower) = (
            _between(columns, *self._region[::2]),
            _between(rows.ravel(), *self._region[1::2]),
        )
        lines = self._knots[down] + lower[:, None] * np.diff(self._knots, axis=0)[down]
        if rows.ndim == 1:
            each = np.arange(len(rows))
            return lines[each, across] + right * np.diff(lines)[each, across]
        points = np.diff(lines).take(across, axis=1)
        points *= right
        points += lines.take(across, axis=1)
        return points


def _between(pixels: Floats, first: float, last: float) -> tuple[np.ndarray, Floats]:
    """Return the knot before each pixel, and the share of the way to the next."""
    steps = (pixels - first) * ((KNOTS - 1) / (last - first))
    before = np.clip(steps, 0, KNOTS - 2).astype(np.intp)
    return before, steps - before
