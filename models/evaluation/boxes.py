"""A detector's accuracy on labelled photos, through the runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.camera.photos import read_photo
from edge.class_names import name_key
from edge.errors import InputError
from edge.vision.detection.boxes import Detections
from edge.vision.detection.model import Detector
from edge.vision.model import Model
from models.datasets.labels import ShapeSample
from models.datasets.shapes import read_shape_set
from models.datasets.splits import DataSet
from models.evaluation.average_precision import LEAST_SCORE, Curve, Truth, class_curves, mean_averages
from models.evaluation.report import Curves, Report

THRESHOLDS = np.arange(5, 91) / 100


def evaluate(model: Model, data: Path, split: str | None, gsd_mm: float | None) -> Report:
    assert isinstance(model, Detector)
    data_set = read_shape_set(data)
    found, truths = detect_all(model, data_set, data_set.to_score(split), gsd_mm)
    curves = class_curves(found, truths)
    if not curves:
        raise InputError(f"{data}: this split has no labelled box, so there is nothing to score. Choose another.")
    by_class = {}
    for label, one in curves.items():
        precision, recall = one.coco[0].at(model.thresholds[label])
        by_class[model.object_classes[label]] = {**one.averages(), "precision": precision, "recall": recall}
    metrics = mean_averages(curves)
    metrics |= {name: float(np.mean([row[name] for row in by_class.values()])) for name in ("precision", "recall")}
    counted = [np.count_nonzero(boxes.scores >= model.thresholds[boxes.labels]) for boxes in found]
    metrics["count_error"] = float(np.abs(np.subtract(counted, [(~truth.ignored).sum() for truth in truths])).mean())
    lines = {model.object_classes[label]: (one.coco[0].recall, one.coco[0].precision) for label, one in curves.items()}
    return Report(metrics, by_class, {"precision-recall": Curves("recall", "precision at IoU 0.5", dict(lines))})


def detect_all(
    model: Detector, data_set: DataSet[ShapeSample], samples: Sequence[ShapeSample], gsd_mm: float | None
) -> tuple[list[Detections], list[Truth]]:
    """Return what the model finds in each photo and what is labelled there, both in the model's class numbers."""
    numbers = {name_key(name): label for label, name in enumerate(model.object_classes)}
    labels = np.array([numbers.get(name_key(name), -1) for name in data_set.classes], np.intp)
    for label in {shape.label for sample in samples for shape in sample.shares}:
        if labels[label] < 0:
            raise InputError(
                f"{data_set.folder}: {model.source} does not know the class {data_set.classes[label]}. "
                f"Name the classes as the model does: {', '.join(model.object_classes)}."
            )
    found, truths = [], []
    for sample in samples:
        rgb = read_photo(sample.image)
        truth = Truth.of(sample.shapes(rgb.shape[1], rgb.shape[0]))
        truths.append(truth._replace(labels=labels[truth.labels]))
        boxes, _ = model.detect(rgb, LEAST_SCORE, gsd_mm)
        found.append(Detections(boxes.xyxy, boxes.scores, boxes.labels))
    return found, truths


def best_threshold(curve: Curve, is_weed: bool) -> float:
    """Return the middle of the thresholds whose F-score is near the best, since the very best is mostly luck.

    A count suffers alike from misses and false boxes. A missed weed costs more than a needless squirt.
    """
    precision, recall = np.transpose([curve.at(threshold) for threshold in THRESHOLDS])
    weight = 4 if is_weed else 1
    merits = precision * recall / np.maximum(weight * precision + recall, 1e-12)
    return round(float(np.median(THRESHOLDS[merits >= 0.98 * merits.max()])), 2)
