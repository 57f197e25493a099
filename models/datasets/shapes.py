"""Data sets of boxes or polygons: YOLO, COCO or Pascal VOC, told apart by their files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge.errors import InputError
from models.datasets.formats import coco, voc, yolo
from models.datasets.labels import Labelled, Shape, ShapeSample
from models.datasets.splits import DataSet, make_data_set

__all__ = ["Shape", "ShapeSample", "is_shape_set", "read_shape_set"]


def is_shape_set(data: Path) -> bool:
    return _reader(data) is not None


def read_shape_set(data: Path) -> DataSet[ShapeSample]:
    """Read a folder, or the data set that a YOLO data.yaml or a COCO file describes."""
    if not (read := _reader(data)):
        cause = "holds no YOLO, COCO or Pascal VOC labels" if data.exists() else "does not exist"
        raise InputError(f"{data}: {cause}. Give the folder that holds the pictures and their labels.")
    classes, splits = read()
    if not classes:
        raise InputError(f"{data}: names no class. Label at least one object.")
    if len(set(classes)) < len(classes):
        raise InputError(f"{data}: two classes share a name. Give each its own.")
    return make_data_set(data, classes, {split or "all": samples for split, samples in splits.items()})


def _reader(data: Path) -> Callable[[], Labelled] | None:
    if data.is_file() and data.suffix.lower() in (".yaml", ".yml"):
        return partial(yolo.read_yolo, data.parent, data)
    if data.is_file() and data.suffix.lower() == ".json":
        return partial(coco.read_coco, data.parent.parent if data.parent.name == "annotations" else data.parent, [data])
    if not data.is_dir():
        return None
    if description := yolo.find_description(data):
        return partial(yolo.read_yolo, data, description)
    if files := coco.find_files(data):
        return partial(coco.read_coco, data, files)
    if files := voc.find_files(data):
        return partial(voc.read_voc, data, files)
    return partial(yolo.read_yolo, data, None) if yolo.has_label_files(data) else None
