"""Chooses the measure that suits a model and a data set."""

import importlib
from pathlib import Path

from edge.vision.model import Model
from models.datasets.folders import is_class_set
from models.datasets.shapes import is_shape_set
from models.evaluation.report import Report


def evaluate(model: Model, data: Path, split: str | None = None, gsd_mm: float | None = None) -> Report:
    kind = "boxes" if model.manifest.task == "boxes" else "masks" if has_masks(model, data) else "classes"
    return importlib.import_module(f"models.evaluation.{kind}").evaluate(model, data, split, gsd_mm)


def has_masks(model: Model, data: Path) -> bool:
    """A pixel model can also be measured on cut-out segments, in a folder for each class."""
    return model.manifest.task == "mask" and (is_shape_set(data) or not is_class_set(data))
