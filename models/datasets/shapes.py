"""Data sets of boxes or polygons, in any of the label formats of one table."""

from collections.abc import Callable
from pathlib import Path

from edge.errors import InputError
from models.datasets.formats import coco, voc, yolo
from models.datasets.labels import Labelled, ShapeSample
from models.datasets.splits import DataSet, make_data_set

# For each format: what finds its files in a folder, or in the one file that a user names, and what reads them.
# The first that finds any is used.
FORMATS: dict[str, tuple[Callable[[Path], list[Path]], Callable[[Path, list[Path]], Labelled]]] = {
    "YOLO": (yolo.find_description, yolo.read_described),
    "COCO": (coco.find_files, coco.read_coco),
    "Pascal VOC": (voc.find_files, voc.read_voc),
    "Darknet": (yolo.find_label_files, yolo.read_listed),
}


def is_shape_set(data: Path) -> bool:
    return any(find(data) for find, _ in FORMATS.values())


def read_shape_set(data: Path) -> DataSet[ShapeSample]:
    """Read a folder, or the data set that a YOLO data.yaml or a COCO file describes."""
    found = (read(data, files) for find, read in FORMATS.values() if (files := find(data)))
    if not (labelled := next(found, None)):
        cause = f"holds no labels ({', '.join(FORMATS)})" if data.exists() else "does not exist"
        raise InputError(f"{data}: {cause}. Give the folder that holds the pictures and their labels.")
    classes, splits = labelled
    if not classes:
        raise InputError(f"{data}: names no class. Label at least one object.")
    if len(set(classes)) < len(classes):
        raise InputError(f"{data}: two classes share a name. Give each its own.")
    return make_data_set(data, classes, {split or "all": samples for split, samples in splits.items()})
