"""The SPN paper's own measure: precision and recall per superpixel, on those that hold one class."""

import numpy as np
from numpy.typing import NDArray

from edge.vision.model import Picture
from models.evaluation.confusion import Counts, class_scores, confusion, count_pairs, scores_by_class

SEGMENT_PX = 48  # the paper's are 200 px across, larger than most weeds in a frame
COMPACTNESS = 10.0
ROUNDS = 5
PURE_FROM = 0.9


def segment_confusion(rgb: Picture, truth: NDArray[np.uint8], mask: NDArray[np.uint8], classes: int) -> Counts:
    """Count pure segments by their true class and the class that most of their pixels were given."""
    from edge.vision.spn.planes import CELL_PX
    from edge.vision.spn.superpixels import cielab, slic

    height, width = (side // CELL_PX * CELL_PX for side in truth.shape)
    if not (height and width):
        return confusion([], [], classes)
    cells = slic(cielab(rgb[:height, :width]), SEGMENT_PX // CELL_PX, COMPACTNESS, ROUNDS)
    owners, shape = cells.repeat(CELL_PX, axis=1), (int(cells.max()) + 1, classes + 1)

    def votes(labels: NDArray[np.uint8]) -> Counts:
        lines = (labels[line:height:CELL_PX, :width] for line in range(CELL_PX))  # one of each cell, to save memory
        return np.sum([count_pairs(owners, line, shape) for line in lines], axis=0)

    true = votes(truth)
    pure = true.max(axis=1) > PURE_FROM * true.sum(axis=1)
    return confusion(true[pure].argmax(axis=1), votes(mask)[pure].argmax(axis=1), classes)


def segment_scores(counts: Counts) -> tuple[dict[str, float], dict[str, NDArray[np.float64]]]:
    """Return the means over classes, and each class's own."""
    overall, each, names = class_scores(counts), scores_by_class(counts), ("precision", "recall")
    return {f"segment_{name}": overall[name] for name in names}, {f"segment_{name}": each[name] for name in names}
