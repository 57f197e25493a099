"""YOLO data sets: a text file of boxes or polygons for each picture, and data.yaml or classes.txt for the names."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from edge.class_names import name_key
from edge.errors import InputError
from edge.files import read_text
from models.datasets.collector import Collector
from models.datasets.labels import Shape, files_in, original_photos, outlined, split_named

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_MOST_CLASSES = 10_000
_LINE_FORM = "A line is `class x y width height`, or `class x1 y1 x2 y2 x3 y3 ...` for a polygon."
_LABEL_LINE = re.compile(rb"^\W{0,8}\d+([\s,;]+-?[\d.][\d.e-]*){4}", re.MULTILINE)

Names = tuple[Path, tuple[str, ...]]  # a list of classes, and its file


def find_descriptions(data: Path) -> list[Path]:
    """Return the folder's data.yaml or its only YAML file that names classes; or else that of each export in it."""
    if not data.is_dir():
        return [data] * (data.suffix.lower() in (".yaml", ".yml") and data.is_file())
    everywhere = files_in(data, ".yaml", ".yml")
    found = [path for path in everywhere if path.parent == data]
    found = [path for path in found if path.stem.lower() == "data"] or [
        path for path in found if re.search(r"^(names|nc)\s*:", read_text(path), re.MULTILINE | re.I)
    ]
    if len(found) > 1:
        raise InputError(f"{data}: both {found[0].name} and {found[1].name} describe it. Give the one to use.")
    return found or [path for path in everywhere if path.stem.lower() in ("data", "dataset")]


def find_label_files(folder: Path) -> list[Path]:
    """Return the text files that have a picture's name, or that read like labels."""
    paths = [path for path in files_in(folder, ".txt") if path.name.lower() not in _NAME_LISTS]
    stems = {photo.stem.lower() for photo in original_photos(folder)} if paths else set()
    return [path for path in paths if path.stem.lower() in stems or (stems and _reads_like_labels(path))]


def read_described(collector: Collector, paths: list[Path]) -> None:
    reader = _Reader(collector)
    for path in paths:
        with collector.faults.caught():
            entries = _read_description(path)
            names, photos = _described_names(entries, path), _described_photos(entries, path)
            reader.read(photos or _by_split(path.parent), (path, names), "kpt_shape" in entries)
    reader.finish()


def read_listed(collector: Collector, paths: list[Path]) -> None:
    reader = _Reader(collector)
    if not reader.lists:
        raise InputError(
            f"{collector.folder}: nothing names the classes. Add data.yaml, or classes.txt with a name on each line."
        )
    reader.read(_by_split(collector.folder), None, has_keypoints=False)
    reader.finish()


class _Reader:
    """A label holds only a number, which means what the list of its own export says."""

    def __init__(self, collector: Collector) -> None:
        self._collector, self._used = collector, set[Path]()
        self._listing: Callable[[Path], dict[str, Path]] = functools.cache(_text_files)
        found = files_in(collector.folder, ".txt", ".names", ".labels", ".yaml", ".yml")
        self.lists = [names for path in sorted(found, key=lambda path: len(path.parts)) if (names := _names_in(path))]

    def read(self, photos: dict[str | None, list[Path]], described: Names | None, has_keypoints: bool) -> None:
        collector = self._collector
        labels_in = functools.cache(lambda folder: list(map(collector.label, self._names_for(folder, described))))
        for split, found in photos.items():
            files = [self._label_file(photo) for photo in found]
            if not any(files):
                collector.faults.add(
                    f"{found[0].parent}: no picture has a label file. "
                    f"Put {found[0].stem}.txt and the others in {_label_folder(found[0].parent)}."
                )
            for photo, file in zip(found, files, strict=True):
                collector.add_photo(photo, split)
                if file is None:  # labelling tools write none for a picture with nothing in it
                    collector.taken_as_empty.append(photo)
                    continue
                self._used.add(file.resolve())
                with collector.faults.caught():
                    self._read_file(photo, file, labels_in(file.parent), has_keypoints)

    def finish(self) -> None:
        # A data.yaml may name folders outside its own.
        beside = (path for folder in {path.parent for path in self._used} for path in self._listing(folder).values())
        found = {path.resolve(): path for path in [*sorted(beside), *files_in(self._collector.folder, ".txt")]}
        unused = [path for real, path in found.items() if real not in self._used]
        self._collector.leave_unused(filter(_reads_like_labels, unused), "belongs to no picture that is read")

    def _label_file(self, photo: Path) -> Path | None:
        listings = self._listing(_label_folder(photo.parent)), self._listing(photo.parent)
        names = photo.stem.lower(), photo.name.lower()
        return next((files[name] for files in listings for name in names if name in files), None)

    def _read_file(self, photo: Path, path: Path, labels: Sequence[int], has_keypoints: bool) -> None:
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if fields := _fields(line):
                place = f"{path}: line {number}"
                with self._collector.faults.caught():
                    shape = _shape(fields[:5] if has_keypoints else fields, labels, place)
                    self._collector.add_shape(photo, shape, place)

    def _names_for(self, folder: Path, described: Names | None) -> tuple[str, ...]:
        """Return the classes of a folder of labels. Every list above it must number them alike."""
        above = [names for names in self.lists if folder.resolve().is_relative_to(names[0].parent.resolve())]
        (first, names), *others = [described, *above] if described else above or self.lists
        keys = list(map(name_key, names))
        for path, other in others:
            differing = [theirs for ours, theirs in zip(keys, map(name_key, other), strict=False) if ours != theirs]
            renamed = path.parent == first.parent and set(keys).isdisjoint(differing)
            if differing and not renamed:
                raise InputError(
                    f"{folder}: {first} and {path} number its classes differently. Keep each export in a folder of "
                    "its own, with its own list and none above it."
                )
            names += other[len(names) :] * (described is None)
        return names


def _by_split(folder: Path) -> dict[str | None, list[Path]]:
    photos: dict[str | None, list[Path]] = {}
    for photo in original_photos(folder):
        photos.setdefault(split_named(photo.relative_to(folder).parts[:-1]), []).append(photo)
    return photos


def _reads_like_labels(path: Path) -> bool:
    with path.open("rb") as file:
        return path.name.lower() not in _NAME_LISTS and _LABEL_LINE.search(file.read(400)) is not None


def _fields(line: str) -> list[str]:
    fields = re.findall(r"[^\s;]+", line.partition("#")[0])
    if len(fields) == 1 or (fields and fields[0].endswith(",")):
        return re.findall(r"[^\s,]+", " ".join(fields))
    return [field.replace(",", ".") for field in fields]  # between spaces, a comma can only be a decimal mark


def _shape(fields: list[str], labels: Sequence[int], place: str) -> Shape:
    try:
        label, *numbers = map(float, fields)
    except ValueError:
        raise InputError(f"{place}: {' '.join(fields)[:60]!r} is not all numbers. {_LINE_FORM}") from None
    if len(numbers) != 4 and (len(numbers) < 6 or len(numbers) % 2):
        raise InputError(f"{place}: has {len(fields)} values. {_LINE_FORM}")
    if not (label.is_integer() and 0 <= label < len(labels)):
        raise InputError(
            f"{place}: class {label:g} is not one of 0 to {len(labels) - 1}. Correct it, or add it to the class names."
        )
    if len(numbers) == 4:
        x, y, width, height = numbers
        return Shape(labels[int(label)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return outlined(labels[int(label)], numbers)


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


def _names_in(path: Path) -> Names | None:
    if path.name.lower() in _NAME_LISTS:
        return path, tuple(line.strip() for line in read_text(path).splitlines() if line.strip())
    if path.name.lower() in ("data.yaml", "data.yml"):
        return path, _described_names(_read_description(path), path)
    return None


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
                found += original_photos(place) if place.is_dir() else _listed_photos(place, roots)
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
