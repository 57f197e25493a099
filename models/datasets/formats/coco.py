"""COCO data sets: a JSON file of boxes and polygons for each split."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np

from edge.camera.photos import find_photos
from edge.errors import InputError
from edge.files import read_text
from models.datasets.labels import Labelled, Shape, ShapeSample, clipped, files_in, labelled_size, sample, split_named

_LIMIT_MB = 1024  # COCO's own training file has 450


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | dict[str, Any] | None = None  # polygons, or runs, of which only the box is used
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str
    supercategory: str | None = None

    def __post_init__(self) -> None:
        self.name = self.name.strip()
        if not self.name:
            raise ValueError("a category has an empty name")


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def find_files(folder: Path) -> list[Path]:
    """Return the JSON files that hold COCO instances, leaving out captions, keypoints and other tools' notes."""
    if folder.is_file():
        return [folder] * (folder.suffix.lower() == ".json")
    return [
        path
        for path in files_in(folder, ".json")
        if "keypoints" not in path.name and '"images"' in (text := read_text(path, _LIMIT_MB)) and '"categor' in text
    ]


def read_coco(folder: Path, paths: list[Path]) -> Labelled:
    if folder.is_file():
        folder = folder.parent.parent if folder.parent.name == "annotations" else folder.parent
    files = {path: _decode(path) for path in paths}
    classes = _classes(list(files.values()))
    photos = defaultdict(list)
    for photo in find_photos(folder):
        photos[photo.name.lower()].append(photo)
    splits: dict[str | None, list[ShapeSample]] = {}
    for path, file in files.items():
        split = split_named([*path.relative_to(folder).parts[:-1], *re.split(r"[\W_]+", path.stem)])
        splits.setdefault(split, []).extend(_samples(path, file, classes, photos, split))
    return classes, splits


def _decode(path: Path) -> _File:
    text = read_text(path, _LIMIT_MB)
    try:
        return msgspec.json.decode(text, type=_File, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}. Export it again as COCO instances.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        byte = str(error).rpartition("(byte ")[2].rstrip(")")
        line = text.encode().count(b"\n", 0, int(byte) if byte.isdecimal() else None) + 1
        raise InputError(f"{path}: line {line}: {error}. Correct the JSON, or export it again.") from error


def _classes(files: list[_File]) -> tuple[str, ...]:
    """Return the category names, without the unused parent of them all that Roboflow adds."""
    names: dict[str, None] = {}
    for file in files:
        used = {str(annotation.category_id) for annotation in file.annotations}
        parents = {category.supercategory for category in file.categories if category.supercategory != category.name}
        for category in sorted(file.categories, key=lambda category: str(category.id).zfill(20)):
            if str(category.id) in used or category.name not in parents:
                names[category.name] = None
    return tuple(names)


def _samples(
    path: Path, file: _File, classes: tuple[str, ...], photos: dict[str, list[Path]], split: str | None
) -> list[ShapeSample]:
    indices = {name: index for index, name in enumerate(classes)}
    labels = {str(category.id): indices[category.name] for category in file.categories if category.name in indices}
    found = {str(image.id): _photo(path, image.file_name, photos, split) for image in file.images}
    if len(found) < len(file.images):
        raise InputError(f"{path}: two images share an id, so their labels cannot be told apart. Renumber them.")
    sizes = {
        str(image.id): labelled_size(found[str(image.id)], image.width, image.height, f"{path}: images[{index}]")
        for index, image in enumerate(file.images)
    }
    shapes = defaultdict(list)
    for index, annotation in enumerate(file.annotations):
        place, image, category = f"{path}: annotations[{index}]", str(annotation.image_id), str(annotation.category_id)
        if image not in found:
            raise InputError(f"{place}: image_id {image} is not among the images. Correct or remove this label.")
        if category not in labels:
            raise InputError(f"{place}: category_id {category} is not among the categories. Correct it or add it.")
        if shape := _shape(annotation, labels[category], *sizes[image], place):
            shapes[image].append(shape)
    return [sample(photo, shapes[image]) for image, photo in found.items()]


def _photo(path: Path, file_name: str, photos: dict[str, list[Path]], split: str | None) -> Path:
    named = PurePosixPath(file_name.replace("\\", "/").lower()).parts
    candidates = photos.get(named[-1] if named else "", [])
    if not candidates:
        raise InputError(f"{path}: names the picture {file_name[:200]}, which is not in the data set. Add it.")

    def likelihood(photo: Path) -> tuple[bool, bool, bool]:
        ends_alike = tuple(part.lower() for part in photo.parts[-len(named) :]) == named
        return ends_alike, split_named(photo.parts[:-1]) == split, photo.is_relative_to(path.parent)

    best, *others = sorted(candidates, key=likelihood, reverse=True)
    if others and likelihood(best) == likelihood(others[0]):
        raise InputError(f"{path}: {file_name} could be {best} or {others[0]}. Put its folder in `file_name`.")
    return best


def _shape(annotation: _Annotation, label: int, width: float, height: float, place: str) -> Shape | None:
    outlines = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    if any(len(outline) % 2 for outline in outlines):
        raise InputError(f"{place}: a polygon has an odd count of numbers. Correct or remove this label.")
    polygons = tuple(np.reshape(outline, (-1, 2)) / (width, height) for outline in outlines if len(outline) >= 6)
    if annotation.bbox and len(annotation.bbox) == 4:
        x, y, box_width, box_height = annotation.bbox
        corners = [x / width, y / height, (x + box_width) / width, (y + box_height) / height]
    elif polygons and not annotation.bbox:
        points = np.concatenate(polygons)
        corners = [*points.min(0).tolist(), *points.max(0).tolist()]
    else:
        raise InputError(f"{place}: `bbox` must be [x, y, width, height]. Correct or remove this label.")
    box = clipped(corners, place)
    return Shape(label, box, polygons, crowd=bool(annotation.iscrowd)) if box else None
