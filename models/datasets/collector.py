"""Gathers what a format's reader finds, and accounts for every file and shape: each is used, or named."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

from edge.class_names import name_key
from edge.errors import InputError
from edge.problems import Problems, grouped, listed, note
from models.datasets.formats.class_list import note_look_alikes
from models.datasets.formats.legend import BACKGROUND, IGNORED_NAMES
from models.datasets.labels import Shape, ShapeSample, clipped, is_mask, original_photos, split_named
from models.datasets.splits import DataSet, make_data_set


class Collector:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.faults = Problems()
        self.notes: list[str] = []
        self.taken_as_empty: list[Path] = []  # photos with no label file, where the format means by that "nothing here"
        self.sort_classes = False  # for formats that list none, so that the order does not depend on the files
        self._labels: dict[str, int] = {}  # by key
        self._spellings: list[list[str]] = []
        self._photos: dict[Path, tuple[str | None, list[Shape]]] = {}
        self._marks: list[tuple[Path, ArrayLike, str]] = []

    @cached_property
    def photos(self) -> list[Path]:
        return original_photos(self.folder)

    def label(self, name: str) -> int:
        """Return a class's number. Names are often typed anew for each shape, so `Weed` and `weed` are one class."""
        name = unicodedata.normalize("NFC", name.strip())
        label = self._labels.setdefault(name_key(name), len(self._labels))
        if label == len(self._spellings):
            self._spellings.append([])
        if name not in self._spellings[label]:
            self._spellings[label].append(name)
        return label

    def add_photo(self, photo: Path, split: str | None) -> None:
        """A photo that two splits name is trained on, and so never scored."""
        earlier, shapes = self._photos.get(photo, (None, []))
        self._photos[photo] = ("train" if split == "train" else earlier or split, shapes)

    def add_shape(self, photo: Path, shape: Shape, place: str, size: tuple[float, float] | None = None) -> None:
        """The shape is in pixels of a picture of this size, or else in shares of it."""
        if inside := clipped(shape.scaled(1 / size[0], 1 / size[1]) if size else shape, place):
            self._photos[photo][1].append(inside)
        else:
            self.notes.append(f"{place}: this shape covers none of the picture, so it is not used.")

    def add_mark(self, photo: Path, points: ArrayLike, place: str, size: tuple[float, float]) -> None:
        """Take note of a point or a line, which has no area to train on."""
        self._marks.append((photo, np.reshape(points, (-1, 2)) / size, place))

    def find_photo(self, source: Path, names: Sequence[str], split: str | None = None) -> Path:
        """Return the photo of the first of these names that has one, and of several the nearest to the label file."""
        for name in names:
            parts = PurePosixPath(name.replace("\\", "/").lower()).parts
            if parts and (candidates := self._by_name.get(unicodedata.normalize("NFC", parts[-1]))):
                break
        else:
            raise InputError(f"{source}: its picture {names[0][:200]!r} is not in the data set. Add it.")

        def likelihood(photo: Path) -> tuple[bool, int, bool, bool, bool]:
            own = photo.relative_to(self.folder)
            ends_alike = tuple(part.lower() for part in photo.parts[-len(parts) :]) == parts
            shared = len(os.path.commonprefix([photo.parts[:-1], source.parts[:-1]]))  # noqa: RUF071
            folders_alike = photo.parent.name == source.parent.name
            in_split = split_named(own.parts[:-1]) == split
            return len(parts) > 1 and ends_alike, shared - is_mask(own), in_split, folders_alike, photo.suffix != ".png"

        best, *others = sorted(candidates, key=likelihood, reverse=True) if len(candidates) > 1 else candidates
        if others and likelihood(best) == likelihood(others[0]):
            raise InputError(f"{source}: {name} could be {best} or {others[0]}. Keep one, or give its folder.")
        return best

    def leave_unused(self, files: Iterable[Path], cause: str) -> None:
        """Name label files that were not read. They are a fault if a photo that may be theirs would pass for empty."""
        empty = {photo.stem.lower() for photo in self.taken_as_empty}
        for path in files:
            stem = path.stem.lower()
            if empty and (stem in empty or stem not in self._by_name):
                self.faults.add(
                    f"{path}: {cause}, while {len(self.taken_as_empty)} pictures have no labels and would be taken to "
                    f"hold nothing, such as {self.taken_as_empty[0]}. Give each picture one label file of its own name."
                )
            else:
                self.notes.append(f"{path}: {cause}, so it is not used.")

    def finish(self, data: Path) -> DataSet[ShapeSample]:
        self.faults.raise_any()
        if data.is_dir():
            stray = [path for path in self.photos if path not in self._photos and not is_mask(path.relative_to(data))]
            self.notes += [f"{path}: no label file names this picture, so it is left out." for path in stray]
        self.notes += [f"{path}: has no label file, so it is taken to hold nothing." for path in self.taken_as_empty]
        self._leave_out_marked_photos()
        names, labels = self._classes()
        for message in grouped(self.notes):
            note(message)
        if not names:
            raise InputError(f"{data}: names no class. Draw a box or an outline around at least one object.")
        ignored = {label for key, label in self._labels.items() if key in IGNORED_NAMES}
        splits: dict[str, list[ShapeSample]] = defaultdict(list)
        for photo, (split, shapes) in self._photos.items():
            # A model could only be marked down for a shape that is there twice.
            distinct = {(shape.label, shape.xyxy): shape for shape in shapes}.values()
            final = (replace(s, label=labels[s.label], crowd=s.crowd or s.label in ignored) for s in distinct)
            splits[split or "all"].append(ShapeSample(photo, tuple(final)))
        return make_data_set(data, names, splits)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for photo in self.photos:
            for name in (photo.name, photo.stem):
                found[unicodedata.normalize("NFC", name.lower())].append(photo)
        return dict(found)

    def _leave_out_marked_photos(self) -> None:
        """A stem's point inside its plant's box loses nothing. A plant that has only a point would pass for soil."""
        left_out = set()
        for photo, points, place in self._marks:
            boxes = np.reshape([shape.xyxy for shape in self._photos[photo][1]], (-1, 1, 4))
            if ((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(2).any(0).all():
                self.notes.append(f"{place}: a point or a line has no area, so it is not used.")
            else:
                left_out.add(photo)
                self.notes.append(f"{place}: is only a point or a line, so its picture is left out. Outline the plant.")
        for photo in left_out:
            del self._photos[photo]

    def _classes(self) -> tuple[list[str], dict[int, int]]:
        """Return the names, and each label's place among them. LabelMe lists two classes that nobody draws."""
        used = {shape.label for _, shapes in self._photos.values() for shape in shapes}
        keys = [key for key, label in self._labels.items() if label in used or key not in {BACKGROUND, *IGNORED_NAMES}]
        labels = [self._labels[key] for key in (sorted(keys) if self.sort_classes else keys)]
        for first, *others in (self._spellings[label] for label in labels):
            if others:
                note(f"{self.folder}: {listed(map(repr, others))} and {first!r} are read as one class.")
        names = [self._spellings[label][0] for label in labels]
        note_look_alikes(self.folder, names)
        return names, {label: at for at, label in enumerate(labels)}
