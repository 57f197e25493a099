"""Notices a camera that repeats one picture under new time stamps."""

import numpy as np
from numpy.typing import NDArray

from edge.camera.frames import Frame
from edge.ground.projection import Rectangle
from edge.vision.evidence import Region

FROZEN_BELOW = 0.25  # mean change in grey levels between two frames, less than any sensor's noise
FROZEN_AFTER_M = 0.02
STRIP_ROWS = 8


class FreezeCheck:
    """Compares a strip near the top of `ground`, a part of the frame whose rows a camera has to decode anyway."""

    def __init__(self, ground: Rectangle) -> None:
        left, top, right, bottom = map(int, ground)
        row = top + (bottom - top) // 16
        self._strip = Region(left, row, right, min(row + STRIP_ROWS, bottom))
        self._last: tuple[complex, NDArray[np.int16]] | None = None

    def frozen(self, frame: Frame, place: complex) -> bool:
        """Return whether the picture stayed the same while the vehicle moved."""
        left, top, right, bottom = self._strip
        greens = frame.pixels([self._strip])[top:bottom, left:right, 1].astype(np.int16)
        if self._last is not None and np.abs(greens - self._last[1]).mean() < FROZEN_BELOW:
            return abs(place - self._last[0]) > FROZEN_AFTER_M
        self._last = place, greens
        return False
