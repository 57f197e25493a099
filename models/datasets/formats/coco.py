"""COCO data sets: a JSON file of boxes, polygons and run-length masks for each split."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from edge.camera.photos import MOST_MEGAPIXELS
from edge.errors import InputError
from models.datasets.collector import Collector
from models.datasets.formats.documents import files_holding, read_json
from models.datasets.labels import Shape, brushed, labelled_size, outlined, split_named, turned_box

# Brush tools mark every mask as a crowd. In COCO itself, one label in a hundred is one.
_MOST_CROWDS = 0.05
_OTHER_TASKS = re.compile(r"keypoints|^(captions|image_info|labels|panoptic|stuff)_")


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = 0
    height: float | None = 0


class _Runs(msgspec.Struct):
    size: tuple[int, int] = (0, 0)  # height and width
    counts: list[int] | str = ""


class _Attributes(msgspec.Struct):
    rotation: float | None = None


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _Runs | None = None
    iscrowd: int | bool = 0
    attributes: _Attributes | list[object] | None = None  # CVAT's


class _Category(msgspec.Struct):
    id: int | str
    name: str
    supercategory: str | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("a category has an empty name")


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def find_files(data: Path) -> list[Path]:
    """Return the JSON files that hold COCO instances, leaving out captions, keypoints and other tools' notes."""
    paths = files_holding(data, ".json", b'"images"', b'"categor')
    if any(path.name.startswith("instances") for path in paths):
        return [path for path in paths if not _OTHER_TASKS.search(path.name)]
    return paths


def read(collector: Collector, paths: list[Path]) -> None:
    for path in paths:
        with collector.faults.caught():
            _read_file(collector, path, read_json(path, _File, "COCO instances"))


def _read_file(collector: Collector, path: Path, file: _File) -> None:
    split = split_named([*path.relative_to(collector.folder).parts[:-1], *re.split(r"[\W_]+", path.stem)])
    labels, known = _labels(collector, path, file), {str(image.id) for image in file.images}
    if len(known) < len(file.images):
        raise InputError(f"{path}: two images share an id, so their labels cannot be told apart. Renumber them.")
    photos = {}
    for index, image in enumerate(file.images):
        with collector.faults.caught():
            photo = collector.find_photo(path, [image.file_name], split)
            size = labelled_size(photo, image.width or 0, image.height or 0, f"{path}: images[{index}]")
            photos[str(image.id)] = photo, size
            collector.add_photo(photo, split)
    marked = [one for one in file.annotations if one.iscrowd and isinstance(one.segmentation, _Runs)]
    from_brush = len(marked) > _MOST_CROWDS * len(file.annotations) or any(one.attributes for one in marked)
    for index, annotation in enumerate(file.annotations):
        place, number, category = f"{path}: annotations[{index}]", str(annotation.image_id), str(annotation.category_id)
        with collector.faults.caught():
            if number not in known:
                raise InputError(f"{place}: image_id {number} is not among the images. Correct or remove this label.")
            if category not in labels:
                raise InputError(f"{place}: category_id {category} is not among the categories. Correct it or add it.")
            if number not in photos:
                continue
            photo, size = photos[number]
            shape = _shape(annotation, labels[category], size, place)
            if annotation.iscrowd and not (from_brush and shape.bitmap):
                shape = replace(shape, crowd=True)
                collector.notes.append(f"{place}: is a crowd, which a detector is neither trained nor scored on.")
            collector.add_shape(photo, shape, place, size)


def _labels(collector: Collector, path: Path, file: _File) -> dict[str, int]:
    """Return each category's class, without the unused parent of them all that Roboflow adds."""
    used = {str(annotation.category_id) for annotation in file.annotations}
    parents = {category.supercategory for category in file.categories if category.supercategory != category.name}
    labels: dict[str, int] = {}
    for category in sorted(file.categories, key=lambda category: str(category.id).zfill(20)):
        if str(category.id) in used or category.name not in parents:
            label = collector.label(category.name)
            if labels.setdefault(str(category.id), label) != label:
                raise InputError(f"{path}: two categories have the id {category.id}. Renumber them.")
    return labels


def _shape(annotation: _Annotation, label: int, size: tuple[float, float], place: str) -> Shape:
    if isinstance(annotation.segmentation, _Runs) and annotation.segmentation.counts:
        return _brushed(annotation.segmentation, label, size, place)
    outlines = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    if any(len(outline) % 2 for outline in outlines):
        raise InputError(f"{place}: a polygon has an odd count of numbers. Correct or remove this label.")
    polygons = [outline for outline in outlines if len(outline) >= 6]
    turn_deg = (annotation.attributes.rotation or 0.0) if isinstance(annotation.attributes, _Attributes) else 0.0
    if polygons and (turn_deg or not annotation.bbox):
        return outlined(label, *polygons)
    if not annotation.bbox or len(annotation.bbox) != 4:
        raise InputError(f"{place}: `bbox` must be [x, y, width, height]. Correct or remove this label.")
    x, y, width, height = annotation.bbox
    box = turned_box(label, (x, y, x + width, y + height), turn_deg)
    return replace(outlined(label, *polygons), xyxy=box.xyxy) if polygons else box


def _brushed(runs: _Runs, label: int, size: tuple[float, float], place: str) -> Shape:
    """Runs go down the columns, and start with background. Only the columns that hold the mask are laid out."""
    height, width = runs.size
    counts = _unpacked(runs.counts) if isinstance(runs.counts, str) else runs.counts
    fits = height > 0 and 0 < height * width <= MOST_MEGAPIXELS * 1e6 and min(counts, default=-1) >= 0
    if not fits or sum(counts) != height * width or abs(width * size[1] / (height * size[0]) - 1) > 0.02:
        raise InputError(f"{place}: its run-length mask does not fit the picture. Export it again.")
    left, inner = counts[0] // height, [counts[0] % height, *counts[1 : len(counts) // 2 * 2]]
    pixels = np.repeat(np.arange(len(inner)) % 2 == 1, inner)
    columns = np.pad(pixels, (0, -len(pixels) % height)).reshape(-1, height)
    return brushed(label, columns.T, left, 0).scaled(size[0] / width, size[1] / height)


def _unpacked(text: str) -> list[int]:
    """Undo COCO's packing: five bits a letter, lowest first, and from the fourth run on a change from two before."""
    counts: list[int] = []
    value = shift = 0
    for letter in text.encode():
        code = letter - 48
        value, shift = value | (code & 31) << shift, min(shift + 5, 64)
        if not code & 32:
            counts.append(value - (bool(code & 16) << shift) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
