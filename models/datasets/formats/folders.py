"""Data sets with a folder for each class."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from edge.camera.photos import find_photos
from edge.class_names import name_key
from edge.errors import InputError
from models.datasets.labels import IMAGE_FOLDERS, is_mask
from models.datasets.shapes import is_shape_set
from models.datasets.splits import DataSet, make_data_set, split_folders


@dataclass(frozen=True, slots=True)
class ClassSample:
    image: Path
    label: int


def is_class_set(folder: Path) -> bool:
    return _has_class_folders(folder) and not is_shape_set(folder)


def _has_class_folders(folder: Path) -> bool:
    found = [(name, paths) for classes in _photos_by_class(folder).values() for name, paths in classes.items()]
    photos = [path.relative_to(folder) for _, paths in found for path in paths]
    # A stray mask does not make a set of masks, in which every second picture is one.
    namesakes = len(photos) - len({photo.with_suffix("") for photo in photos})
    has_masks = 3 * (sum(map(is_mask, photos)) + namesakes) >= len(photos)
    return not has_masks and IMAGE_FOLDERS.isdisjoint(name.lower() for name, _ in found)


def read_class_set(folder: Path) -> DataSet[ClassSample]:
    """Read `folder/<class>/*` or `folder/<split>/<class>/*`. Files that are not pictures are passed over."""
    if not _has_class_folders(folder):
        raise InputError(f"{folder}: has no folders of pictures named for classes. Put each class in its own folder.")
    photos = _photos_by_class(folder)
    spellings: dict[str, str] = {}
    for classes in photos.values():
        for name in classes:
            spellings.setdefault(name_key(name), name)
    keys = sorted(spellings)
    given = {
        split: [ClassSample(path, keys.index(name_key(name))) for name, paths in classes.items() for path in paths]
        for split, classes in photos.items()
    }
    return make_data_set(folder, [spellings[key] for key in keys], given, group=lambda sample: sample.label)


def other_photos(folder: Path) -> list[Path]:
    """Return the photos that `--others` names."""
    if not (photos := find_photos(folder)):
        raise InputError(f"--others {folder}: no photos there. Give a folder of things that are none of the classes.")
    return photos


def _photos_by_class(folder: Path) -> dict[str, dict[str, list[Path]]]:
    found: dict[str, dict[str, list[Path]]] = {}
    for split, parent in (split_folders(folder) or {"": folder}).items():
        classes = found[split] = {}
        for path in find_photos(parent):
            first, *rest = path.relative_to(parent).parts
            if rest:  # macOS stores accented names decomposed
                classes.setdefault(unicodedata.normalize("NFC", first), []).append(path)
    return found
