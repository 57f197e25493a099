"""The ground that strips of the boom swept, painted onto a grid a few metres at a time."""

from collections.abc import Callable

import numpy as np

from edge.ground.grid import Indices
from edge.ground.zones.scanlines import cells_inside

BATCH_M = 15.0
MOST_PIECES = 500
LONGEST_STEP_M = 5.0  # between two places of a strip; a longer one is a jump of the position estimate

Ends = list[complex] | None  # a strip's left and right end, if they are known


class Swath:
    """One strip's trail."""

    def __init__(self, cell_m: float, paint: Callable[[Indices, Indices], None]) -> None:
        self._cell_m, self._paint = cell_m, paint
        self._corners: list[tuple[complex, ...]] = []
        self._last: tuple[float, Ends] = (-np.inf, None)

    def sweep(self, from_s: float, to_s: float, ends_at: Callable[[float], Ends]) -> bool:
        """Add a short stretch, and return whether it could be placed."""
        # Going on from the last ends leaves no slivers between poses that disagree by millimetres.
        first = self._last[1] if abs(self._last[0] - from_s) < 1e-6 else ends_at(from_s)
        second = ends_at(to_s)
        self._last = to_s, second
        if not (first and second and all(abs(second[end] - first[end]) < LONGEST_STEP_M for end in (0, 1))):
            return False
        if self._corners and (len(self._corners) >= MOST_PIECES or abs(self._corners[0][0] - first[0]) > BATCH_M):
            self.flush()
        self._corners.append((first[0], first[1], second[1], second[0]))
        return True

    def flush(self) -> None:
        if self._corners:
            self._paint(*cells_inside(np.array(self._corners), self._cell_m))
            self._corners.clear()
