"""Average precision of boxes, by the rules of Pascal VOC 2007 and of COCO."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.vision.detection.boxes import Detections, Floats, Indices, area, clip, iou
from models.datasets.labels import Shape

LEAST_SCORE = 0.005  # weaker boxes only lengthen the tail of a curve
COCO_IOUS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
VOC_RECALLS = np.arange(11) / 10
COCO_MOST_BOXES = 100  # of a class in a picture
_WRONG, _RIGHT, _IGNORED = 0, 1, -1
_BOXES_AT_ONCE = 256  # bounds the memory for a photo of thousands of objects


class Truth(NamedTuple):
    """The labelled boxes of one picture."""

    xyxy: Floats
    labels: Indices
    crowd: NDArray[np.bool_]
    ignored: NDArray[np.bool_]  # crowds and difficult objects

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> "Truth":
        return cls(
            np.array([shape.xyxy for shape in shapes], float).reshape(-1, 4),
            np.array([shape.label for shape in shapes], np.intp),
            np.array([shape.crowd for shape in shapes], bool),
            np.array([shape.crowd or shape.difficult for shape in shapes], bool),
        )

    def where(self, kept: NDArray[np.bool_]) -> "Truth":
        return Truth(self.xyxy[kept], self.labels[kept], self.crowd[kept], self.ignored[kept])


class Curve(NamedTuple):
    """Precision and recall of the boxes down to each score, best first."""

    scores: Floats
    precision: Floats
    recall: Floats

    def average(self, recalls: Floats) -> float:
        """Return the mean, over these recalls, of the best precision at that recall or beyond."""
        envelope = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return float(envelope[np.searchsorted(self.recall, recalls)].mean())

    def at(self, least_score: float) -> tuple[float, float]:
        """Return precision and recall at a threshold."""
        count = np.count_nonzero(self.scores >= least_score)
        return (float(self.precision[count - 1]), float(self.recall[count - 1])) if count else (0.0, 0.0)


class ClassCurves(NamedTuple):
    voc: Curve
    coco: list[Curve]  # at each of COCO_IOUS

    def averages(self) -> dict[str, float]:
        by_iou = [curve.average(COCO_RECALLS) for curve in self.coco]
        return {"ap50": by_iou[0], "ap50_95": float(np.mean(by_iou)), "voc_ap": self.voc.average(VOC_RECALLS)}


def class_curves(found: Sequence[Detections], truths: Sequence[Truth]) -> dict[int, ClassCurves]:
    """Return the curves of each class that has a labelled box."""
    present = {label for truth in truths for label in truth.labels[~truth.ignored].tolist()}
    return {label: _class_curves(found, truths, label) for label in sorted(present)}


def mean_averages(curves: dict[int, ClassCurves]) -> dict[str, float]:
    by_class = [one.averages() for one in curves.values()]
    return {name: float(np.mean([averages[name] for averages in by_class])) for name in by_class[0]}


def overall(curves: dict[int, ClassCurves]) -> float:
    """Return the mean of AP50 and AP50-95, which is steadier on a small split than either."""
    averages = mean_averages(curves)
    return (averages["ap50"] + averages["ap50_95"]) / 2


def _class_curves(found: Sequence[Detections], truths: Sequence[Truth], label: int) -> ClassCurves:
    counts = [int(((truth.labels == label) & ~truth.ignored).sum()) for truth in truths]
    # COCO's cap would count a tree of 300 fruit as two thirds missed, whatever the model did.
    most = COCO_MOST_BOXES if max(counts) <= COCO_MOST_BOXES else None
    scores, ranks, verdicts = [], [], []
    for boxes, truth in zip(found, truths, strict=True):
        rows = np.flatnonzero(boxes.labels == label)
        rows = rows[np.argsort(-boxes.scores[rows], kind="stable")]
        scores.append(boxes.scores[rows])
        ranks.append(np.arange(len(rows)))
        verdicts.append(_judge(boxes.xyxy[rows], truth.where(truth.labels == label)))
    all_scores, judged = np.concatenate(scores), np.concatenate(verdicts)
    if most:
        judged[np.concatenate(ranks) >= most, 1:] = _IGNORED
    order = np.argsort(-all_scores, kind="stable")
    voc, *coco = (_curve(all_scores[order], column, sum(counts)) for column in judged[order].T)
    return ClassCurves(voc, coco)


def _curve(scores: Floats, verdicts: NDArray[np.int8], labelled: int) -> Curve:
    counted = verdicts != _IGNORED
    right = np.cumsum(verdicts[counted])
    return Curve(scores[counted], right / np.arange(1, len(right) + 1), right / labelled)


def _judge(xyxy: Floats, truth: Truth) -> NDArray[np.int8]:
    """Return a verdict on each box, best first: by VOC's rule, then by COCO's at each of its overlaps.

    VOC tries only the labelled box that overlaps most. COCO tries the best one that is still free.
    """
    verdicts = np.full((len(xyxy), 1 + len(COCO_IOUS)), _WRONG, np.int8)
    taken_voc, taken_coco = np.zeros(len(truth.xyxy), bool), np.zeros((len(COCO_IOUS), len(truth.xyxy)), bool)
    for row, overlaps in _near_truth(xyxy.astype(float), truth):
        verdict, nearest = verdicts[row], overlaps.argmax()
        verdict[0] = _IGNORED if truth.ignored[nearest] else _WRONG if taken_voc[nearest] else _RIGHT
        taken_voc[nearest] = True
        free = (overlaps >= COCO_IOUS[:, None]) & (~taken_coco | truth.crowd)
        levels = np.flatnonzero(free.any(1))
        matches = np.where(free[levels], overlaps + ~truth.ignored, -1).argmax(1)
        verdict[1 + levels] = np.where(truth.ignored[matches], _IGNORED, _RIGHT)
        taken_coco[levels, matches] = True
    return verdicts


def _near_truth(xyxy: Floats, truth: Truth) -> Iterator[tuple[int, Floats]]:
    """Yield the row of each box that could be right, with its overlaps. A young model gives thousands that cannot."""
    for first in range(0, len(xyxy), _BOXES_AT_ONCE):
        boxes = xyxy[first : first + _BOXES_AT_ONCE, None]
        overlaps = iou(boxes, truth.xyxy)
        overlaps[:, truth.crowd] = area(clip(boxes, truth.xyxy[truth.crowd])) / np.maximum(area(boxes), 1e-12)
        for row in np.flatnonzero(overlaps.max(axis=1, initial=0) >= COCO_IOUS[0]).tolist():
            yield first + row, overlaps[row]
