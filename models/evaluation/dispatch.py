"""Chooses the measure that suits a model and a data set."""

import importlib
from pathlib import Path

import numpy as np

from edge.bundle.manifest import Manifest
from edge.camera.photos import photo_size, reading_mb
from edge.files import MB
from edge.vision.memory import fit_budget
from edge.vision.model import Model
from models.datasets.formats.folders import is_class_set, read_class_set
from models.datasets.masks import read_mask_set
from models.datasets.shapes import is_shape_set, read_shape_set
from models.evaluation.report import Report
from models.evaluation.segments import SEGMENT_PX, segment_confusion

LABEL_BYTES_PER_PIXEL = 16  # the last picture and its labels, while the next are read
COUNTING_MB = 10


def evaluate(model: Model, data: Path, split: str | None = None, gsd_mm: float | None = None) -> Report:
    kind = "boxes" if model.manifest.task == "boxes" else "masks" if has_masks(model.manifest, data) else "classes"
    return importlib.import_module(f"models.evaluation.{kind}").evaluate(model, data, split, gsd_mm)


def has_masks(manifest: Manifest, data: Path) -> bool:
    """A pixel model can also be measured on cut-out segments, in a folder for each class."""
    return manifest.task == "mask" and not is_cut_out_set(data)


def is_cut_out_set(data: Path) -> bool:
    return not data.is_file() and not is_shape_set(data) and is_class_set(data)


def plan_memory(model: Model, data: Path, gsd_mm: float | None) -> None:
    """Refuse the model's memory budget unless it holds the data set's largest picture and its labels."""
    if model.resources.memory_mb is None:
        return
    with_masks = has_masks(model.manifest, data)
    if with_masks and model.manifest.weeds:  # the superpixel kernels take their memory when they first run
        blank = np.zeros((SEGMENT_PX, SEGMENT_PX, 3), np.uint8)
        segment_confusion(blank, blank[..., 0], blank[..., 0], len(model.classes))
    read = read_shape_set if model.manifest.task == "boxes" else read_mask_set if with_masks else read_class_set
    largest_mb = 0.0
    for sample in read(data).split("all"):
        width, height = photo_size(sample.image)
        labels_mb = with_masks * LABEL_BYTES_PER_PIXEL * width * height / MB
        largest_mb = max(largest_mb, reading_mb(sample.image) + model.picture_mb((width, height), gsd_mm) + labels_mb)
    fit_budget(model, largest_mb + COUNTING_MB)
