"""Data sets of boxes, outlines or brushed masks, in any of the label formats of one table."""

from collections.abc import Callable
from pathlib import Path

from edge.errors import InputError
from models.datasets.collector import Collector
from models.datasets.formats import coco, cvat, labelme, voc, yolo
from models.datasets.labels import ShapeSample
from models.datasets.splits import DataSet

# For each format: what finds its files in a folder, or in the one file that a user names, and what reads them.
# The first that finds any is read, and the files of the others are named.
FORMATS: dict[str, tuple[Callable[[Path], list[Path]], Callable[[Collector, list[Path]], None]]] = {
    "YOLO": (yolo.find_descriptions, yolo.read_described),
    "COCO": (coco.find_files, coco.read),
    "CVAT": (cvat.find_files, cvat.read),
    "LabelMe": (labelme.find_files, labelme.read),
    "Pascal VOC": (voc.find_files, voc.read),
    "Darknet": (yolo.find_label_files, yolo.read_listed),
}


def is_shape_set(data: Path) -> bool:
    return any(find(data) for find, _ in FORMATS.values())


def read_shape_set(data: Path) -> DataSet[ShapeSample]:
    """Read a folder, or the data set that one file describes, such as a data.yaml."""
    found = {name: files for name, (find, _) in FORMATS.items() if (files := find(data))}
    if not found:
        cause = f"holds no labels ({', '.join(FORMATS)})" if data.exists() else "does not exist"
        raise InputError(f"{data}: {cause}. Give the folder that holds the pictures and their labels.")
    if "YOLO" in found:
        found.pop("Darknet", None)  # the same files
    folder = data if data.is_dir() else data.parent.parent if data.parent.name == "annotations" else data.parent
    collector, (first, *others) = Collector(folder), found
    FORMATS[first][1](collector, found[first])
    for name in others:
        collector.leave_unused(found[name], f"is a {name} file in a data set that is read as {first}")
    return collector.finish(data)
