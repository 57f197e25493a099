"""YOLO data sets: a text file of boxes or polygons for each picture, and data.yaml or classes.txt for the names."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from edge.camera.photos import find_photos
from edge.errors import InputError
from edge.files import read_text
from models.datasets.labels import Labelled, Shape, ShapeSample, clipped, files_in, sample, split_named

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_MOST_CLASSES = 10_000
_LINE_FORM = "A line is `class x y width height`, or `class x1 y1 x2 y2 x3 y3 ...` for a polygon."


def find_description(folder: Path) -> list[Path]:
    """Return the folder's data.yaml, or its only YAML file that names classes."""
    listed = sorted(folder.iterdir()) if folder.is_dir() else [folder] * folder.is_file()
    found = [path for path in listed if path.suffix.lower() in (".yaml", ".yml")]
    found = [path for path in found if path.stem.lower() == "data" or path == folder] or [
        path
        for path in found
        if not path.name.startswith(".") and re.search(r"^(names|nc)\s*:", read_text(path), re.MULTILINE | re.I)
    ]
    if len(found) > 1:
        raise InputError(f"{folder}: both {found[0].name} and {found[1].name} describe it. Give the one to use.")
    return found


def find_label_files(folder: Path) -> list[Path]:
    stems = {photo.stem.lower() for photo in find_photos(folder)}
    return [path for path in files_in(folder, ".txt") if path.stem.lower() in stems]


def read_described(data: Path, paths: list[Path]) -> Labelled:
    entries = _read_description(paths[0])
    classes, photos = _described_names(entries, paths[0]), _described_photos(entries, paths[0])
    return _read(paths[0].parent, classes, photos, "kpt_shape" in entries)


def read_listed(folder: Path, paths: list[Path]) -> Labelled:
    return _read(folder, _listed_names(folder), {}, has_keypoints=False)


def _read(
    folder: Path, classes: tuple[str, ...], photos: dict[str | None, list[Path]], has_keypoints: bool
) -> Labelled:
    if not photos:
        for photo in find_photos(folder):
            photos.setdefault(split_named(photo.relative_to(folder).parts[:-1]), []).append(photo)
    listing = functools.cache(_text_files)
    return classes, {split: _samples(found, len(classes), has_keypoints, listing) for split, found in photos.items()}


def read_label_file(path: Path, class_count: int, has_keypoints: bool = False) -> list[Shape]:
    shapes = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = _fields(line)
        if fields and (shape := _shape(fields[:5] if has_keypoints else fields, class_count, f"{path}: line {number}")):
            shapes.append(shape)
    return shapes


def _fields(line: str) -> list[str]:
    fields = re.findall(r"[^\s;]+", line.partition("#")[0])
    if len(fields) == 1 or (fields and fields[0].endswith(",")):
        return re.findall(r"[^\s,]+", " ".join(fields))
    return [field.replace(",", ".") for field in fields]  # between spaces, a comma can only be a decimal mark


def _shape(fields: list[str], class_count: int, place: str) -> Shape | None:
    try:
        label, *numbers = map(float, fields)
    except ValueError:
        raise InputError(f"{place}: {' '.join(fields)[:60]!r} is not all numbers. {_LINE_FORM}") from None
    if len(numbers) != 4 and (len(numbers) < 6 or len(numbers) % 2):
        raise InputError(f"{place}: has {len(fields)} values. {_LINE_FORM}")
    if not (label.is_integer() and 0 <= label < class_count):
        raise InputError(
            f"{place}: class {label:g} is not one of 0 to {class_count - 1}. Correct it, or add it to the class names."
        )
    if len(numbers) == 4:
        x, y, width, height = numbers
        box = clipped((x - width / 2, y - height / 2, x + width / 2, y + height / 2), place)
        return Shape(int(label), box) if box else None
    points = np.reshape(numbers, (-1, 2))
    box = clipped([*points.min(0).tolist(), *points.max(0).tolist()], place)
    return Shape(int(label), box, (points,)) if box else None


def _samples(
    photos: list[Path], class_count: int, has_keypoints: bool, listing: Callable[[Path], dict[str, Path]]
) -> list[ShapeSample]:
    files = [
        listing(_label_folder(photo.parent)).get(photo.stem.lower()) or listing(photo.parent).get(photo.stem.lower())
        for photo in photos
    ]
    if not any(files):
        raise InputError(
            f"{photos[0].parent}: no picture has a label file. "
            f"Put {photos[0].stem}.txt and the others in {_label_folder(photos[0].parent)}."
        )
    # Labelling tools write no file for a picture with nothing in it.
    return [
        sample(photo, read_label_file(file, class_count, has_keypoints) if file else ())
        for photo, file in zip(photos, files, strict=True)
    ]


def _label_folder(folder: Path) -> Path:
    for images in (folder, *folder.parents):
        if images.name.lower() == "images":
            labels = next((path for path in images.parent.iterdir() if path.name.lower() == "labels"), None)
            return (labels or images.with_name("labels")) / folder.relative_to(images)
    return folder


def _text_files(folder: Path) -> dict[str, Path]:
    return {path.stem.lower(): path for path in folder.glob("*.[tT][xX][tT]")}


def _read_description(path: Path) -> dict[str, Any]:
    try:
        # The base loader leaves every value as text, so that classes named `no` or `007` keep their names.
        entries = yaml.load(read_text(path, limit_mb=1), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}: line {line}: {error.problem}. Correct the YAML.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: holds control characters or is nested too deeply. Save it as plain YAML.") from error
    if not isinstance(entries, dict):
        raise InputError(f"{path}: has no `key: value` lines. It needs `train`, `val` and `names`.")
    return {key.lower(): value for key, value in entries.items()}


def _described_names(entries: dict[str, Any], path: Path) -> tuple[str, ...]:
    names, count = entries.get("names"), entries.get("nc")
    count = int(count) if isinstance(count, str) and count.isdecimal() and len(count) < 9 else None
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    elif names is None and count and count <= _MOST_CLASSES:
        names = [f"class{index}" for index in range(count)]
    if not (isinstance(names, list) and names and all(isinstance(name, str) and name.strip() for name in names)):
        raise InputError(f"{path}: `names` must list the classes, or number them from 0. Write `names: [weed, crop]`.")
    if count not in (None, len(names)):
        raise InputError(f"{path}: `nc` is {count} but `names` has {len(names)}. Make them agree.")
    return tuple(name.strip() for name in names)


def _listed_names(folder: Path) -> tuple[str, ...]:
    lists = [path for path in files_in(folder, ".txt", ".names", ".labels") if path.name.lower() in _NAME_LISTS]
    if not lists:
        raise InputError(
            f"{folder}: nothing names the classes. Add data.yaml, or classes.txt with a name on each line."
        )
    first = min(lists, key=lambda path: len(path.parts))
    return tuple(line.strip() for line in read_text(first).splitlines() if line.strip())


def _described_photos(entries: dict[str, Any], path: Path) -> dict[str | None, list[Path]]:
    root = entries.get("path")
    roots = [path.parent / root.replace("\\", "/"), path.parent] if isinstance(root, str) else [path.parent]
    photos: dict[str | None, list[Path]] = {}
    for key, value in entries.items():
        if not key.isalpha() or not (split := split_named([key])) or value in ("", "null", "~"):
            continue
        found = []
        for entry in value if isinstance(value, list) else [value]:
            place = _locate(entry, roots) if isinstance(entry, str) else None
            if place:
                found += find_photos(place) if place.is_dir() else _listed_photos(place, roots)
            elif split != "test":  # Roboflow names a test folder whether or not it wrote one
                named = entry if isinstance(entry, str) else "its entry"
                raise InputError(f"{path}: `{key}`: {named} does not exist. Give its path from {path.parent}.")
        if found:
            photos[split] = found
    # Small data sets often name the training pictures for every split, which would flatter the scores.
    trained = set(photos.get("train", ()))
    return {split: found for split, found in photos.items() if split == "train" or not trained.issuperset(found)}


def _locate(entry: str, roots: list[Path]) -> Path | None:
    """Find a path that may begin with Roboflow's `../`, or with folders of the machine it was written on."""
    path = Path(entry.strip().replace("\\", "/"))
    inside = [part for part in path.parts if part not in ("..", path.anchor)]
    tails = [Path(*inside[start:]) for start in range(max(1, len(inside) - 1))]
    # Roboflow's own folder comes first, or `../train` would find a neighbouring data set's.
    order = [tails[0], path, *tails[1:]] if path.parts[:1] == ("..",) else [path, *tails]
    return next((root / tail for tail in order for root in roots if os.path.exists(root / tail)), None)  # noqa: PTH110


def _listed_photos(path: Path, roots: list[Path]) -> list[Path]:
    photos = []
    for number, line in enumerate(read_text(path, limit_mb=64).splitlines(), 1):
        if line.strip():
            if not (photo := _locate(line, [path.parent, *roots])):
                raise InputError(f"{path}: line {number}: {line.strip()[:200]} does not exist. Correct or remove it.")
            photos.append(photo)
    return photos
