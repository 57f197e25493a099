"""A pixel model's accuracy on labelled photos, through the runtime."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.class_names import class_indexes
from edge.vision.model import Model, Picture
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import MaskSample, read_mask_set
from models.datasets.splits import DataSet
from models.evaluation.confusion import confusion, mask_scores, scores_by_class
from models.evaluation.report import Confusion, Report
from models.evaluation.segments import segment_confusion, segment_scores

USUAL_GSD_MM = 2.4  # lays a boom over pictures whose scale nobody gave


def evaluate(model: Model, data: Path, split: str | None, gsd_mm: float | None) -> Report:
    data_set, count = read_mask_set(data, model.classes), len(model.classes)
    pixels, segments = np.zeros((2, count, count + 1), np.int64)
    for rgb, truth in labelled_pairs(model, data_set, data_set.to_score(split)):
        mask = model.scan(rgb, gsd_mm=gsd_mm).mask
        assert mask is not None
        pixels += confusion(truth, mask, count)
        if model.manifest.weeds:
            segments += segment_confusion(rgb, truth, mask, count)
    metrics = mask_scores(pixels) | {"not_seen": float(pixels[:, -1].sum() / max(pixels.sum(), 1))}
    columns = scores_by_class(pixels)
    if model.manifest.weeds:
        overall, each = segment_scores(segments)
        metrics, columns = metrics | overall, columns | each
    by_class = {
        name: {key: float(values[at]) for key, values in columns.items()} for at, name in enumerate(model.classes)
    }
    return Report(metrics, by_class, {"confusion": Confusion(model.classes, pixels)})


def ground_scale_mm(model: Model, gsd_mm: float | None) -> float:
    return gsd_mm or model.manifest.gsd_mm or USUAL_GSD_MM


def labelled_pairs(
    model: Model, data_set: DataSet[MaskSample], samples: Sequence[MaskSample]
) -> Iterator[tuple[Picture, NDArray[np.uint8]]]:
    """Yield each picture with its mask in the model's class numbers."""
    numbers = np.full(256, UNLABELLED, np.uint8)
    numbers[: len(data_set.classes)] = class_numbers(model, data_set.classes, data_set.folder)
    for sample in samples:
        rgb, truth = sample.read()
        yield rgb, numbers.take(truth)


def class_numbers(model: Model, classes: Sequence[str], data: Path) -> list[int]:
    """Match a data set's classes to the model's by name."""
    if model.classes == ("soil", "plant"):  # to it, all but the first class are plants
        return [min(index, 1) for index in range(len(classes))]
    return class_indexes(classes, model.classes, f"{data}: {model.source}")
