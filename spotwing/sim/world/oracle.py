"""The true mask in a model's place, which separates errors of aim from errors of sight."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.log.records import ModelNote
from edge.vision.evidence import Evidence, Region

STRIDE = 4


def oracle_note(classes: Sequence[str], crop: str | None) -> ModelNote:
    return ModelNote("oracle", "", tuple(classes), crop, {}, "")


class Oracle:
    """Reads the class from the red channel of a frame that was rendered with labels."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = np.arange(len(classes), dtype=np.uint8)

    def works_at(self, gsd_mm: float) -> bool:
        return True

    def reads(self, size: tuple[int, int], regions: Sequence[Region], gsd_mm: float) -> list[Region]:
        return list(regions)

    def look(self, rgb: NDArray[np.uint8], regions: Sequence[Region], gsd_mm: float) -> list[Evidence]:
        evidence = []
        for left, top, right, bottom in regions:
            labels = rgb[top:bottom, left:right, 0]
            labels = np.pad(labels, [(0, -size % STRIDE) for size in labels.shape], "edge")
            present = labels == self._classes[:, None, None]
            present = np.logical_or.reduce([present[:, row::STRIDE] for row in range(STRIDE)])
            present = np.logical_or.reduce([present[:, :, column::STRIDE] for column in range(STRIDE)])
            spans = Region(left, top, left + labels.shape[1], top + labels.shape[0])
            evidence.append(Evidence(spans, present.transpose(1, 2, 0) * np.uint8(255), np.ones_like(present[0])))
        return evidence
