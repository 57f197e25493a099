"""The true mask in a model's place, which separates errors of aim from errors of sight."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edge.log.records import ModelNote
from edge.vision.evidence import Evidence, Region
from edge.vision.kernel import kernel

STRIDE = 4


def oracle_note(classes: Sequence[str], crop: str | None) -> ModelNote:
    return ModelNote("oracle", "", tuple(classes), crop, {}, "")


class Oracle:
    """Ignores the picture. Its runner sets `labels`, which gives the true classes in a region of the newest frame."""

    labels: Callable[[Region], NDArray[np.uint8]]

    def __init__(self, classes: Sequence[str]) -> None:
        self._count = len(classes)

    def works_at(self, gsd_mm: float) -> bool:
        return True

    def forget(self) -> None:
        """It remembers nothing."""

    def reads(self, size: tuple[int, int], regions: Sequence[Region], gsd_mm: float) -> list[Region]:
        return []

    def look(self, rgb: NDArray[np.uint8], regions: Sequence[Region], gsd_mm: float) -> list[Evidence]:
        evidence = []
        for region in regions:
            labels = self.labels(region)
            rows, columns = (-(-size // STRIDE) for size in labels.shape[:2])
            scores = np.zeros((rows, columns, self._count), np.uint8)
            _mark_present(labels, scores)
            spans = Region(region.left, region.top, region.left + STRIDE * columns, region.top + STRIDE * rows)
            evidence.append(Evidence(spans, scores, np.ones((rows, columns), np.bool_)))
        return evidence


@kernel
def _mark_present(labels: NDArray[np.uint8], scores: NDArray[np.uint8]) -> None:
    """Make scores (rows / STRIDE, columns / STRIDE, classes) certain of each class in labels (rows, columns, 1)."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x, 0] < scores.shape[2]:
                scores[y // STRIDE, x // STRIDE, labels[y, x, 0]] = 255
