"""Which class each index or colour in a mask file stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from edge.bundle.manifest import MOST_CLASSES
from edge.camera.photos import open_picture
from edge.class_names import GROUND_NAMES, class_indexes, name_key
from edge.errors import InputError
from edge.files import find_files
from edge.problems import listed
from models.datasets.formats.class_list import HEX, note_look_alikes, read_class_list
from models.datasets.splits import SPLITS

UNLABELLED = 255
BACKGROUND = "background"
LEGEND_FILES = (
    "classes.txt",
    "classes.csv",
    "_classes.csv",
    "labelmap.txt",
    "class_names.txt",
    "label_names.txt",
    "labels.txt",
)
IGNORED_NAMES = {"ignore", "void", "unlabelled", "unlabeled"}
GREY = 0x010101


class MaskValues(NamedTuple):
    """A mask as a short list of the values in it, and each pixel's place in that list."""

    places: NDArray[np.integer]
    indexes: list[int | None]  # None for a colour that is not a grey
    colours: list[int]  # 0xRRGGBB
    used: list[int]  # the places that some pixel has


@dataclass(frozen=True, slots=True)
class Legend:
    classes: tuple[str, ...]
    by_index: dict[int, int]
    by_colour: dict[int, int]
    origin: str  # for messages

    def renumbered(self, classes: tuple[str, ...]) -> "Legend":
        labels = dict(enumerate(class_indexes(self.classes, classes, self.origin)))
        by_index, by_colour = (
            {value: labels.get(label, UNLABELLED) for value, label in table.items()}
            for table in (self.by_index, self.by_colour)
        )
        return Legend(classes, by_index, by_colour, self.origin)

    def indexes(self, values: MaskValues, path: Path) -> NDArray[np.uint8]:
        """Return the class of each pixel, by its colour if the legend lists colours and the mask has any."""
        table = np.full(len(values.colours), UNLABELLED, np.uint8)
        used = [(place, values.indexes[place], values.colours[place]) for place in values.used]
        grey = all(index is not None and colour == min(index, 255) * GREY for _, index, colour in used)
        known = all(colour in self.by_colour for _, _, colour in used)
        coloured = bool(self.by_colour) and (known or not grey or not self.by_index)
        for place, index, colour in used:
            label = self.by_colour.get(colour) if coloured else self.by_index.get(-1 if index is None else index)
            if label is None and index != UNLABELLED:
                value = f"the colour #{colour:06x}" if coloured or index is None else f"the index {index}"
                raise InputError(
                    f"{path}: holds {value}, which is none of the classes in {self.origin} "
                    f"({', '.join(self.classes)}). Correct the mask, or list the class in classes.txt."
                )
            table[place] = UNLABELLED if label is None else label
        if table[values.used].tolist() == values.used:  # the usual case, at a tenth of the cost
            return values.places.astype(np.uint8)
        return table.take(values.places)


def is_background(name: str) -> bool:
    """Return whether a class stands for all that nobody drew. Straw and residue lie on the ground, but are drawn."""
    return name_key(name) in GROUND_NAMES - {"residue", "straw"}


def read_mask_values(path: Path) -> MaskValues:
    """Read an index, palette or colour mask, turned as its own EXIF says."""
    with open_picture(path) as picture:
        if picture.format == "JPEG":
            raise InputError(f"{path}: JPEG blurs a mask's values into others. Export the masks as PNG.")
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode in ("1", "L", "P"):
            picture = picture.convert("L") if picture.mode == "1" else picture
            palette = bytes(picture.getpalette() or []) if picture.mode == "P" else b""
            given = [int.from_bytes(palette[at : at + 3], "big") for at in range(0, len(palette), 3)]
            colours = given + [index * GREY for index in range(len(given), 256)]
            used = [index for index, count in enumerate(picture.histogram()) if count]
            return MaskValues(np.asarray(picture), list(range(256)), colours, used)
        if deep := picture.mode.startswith(("I", "F")):
            codes = np.asarray(picture).astype(np.int64)
        else:
            rgba = np.asarray(picture.convert("RGBA")).view(">u4")[..., 0]
            codes = np.where(rgba & 255, rgba >> 8, 0)  # what was left transparent is background
    # A mask is long runs of one value, so only the pixels that start a run need sorting.
    flat = codes.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    found, run_places = np.unique(flat[starts], return_inverse=True)
    if len(found) > MOST_CLASSES + 1:
        raise InputError(f"{path}: has {len(found)} colours, so it is a photo or was smoothed. Paint with hard edges.")
    places = run_places.astype(np.uint8).repeat(np.diff(starts, append=len(flat))).reshape(codes.shape)
    values = found.tolist()
    indexes = [value if deep else value // GREY if value % GREY == 0 else None for value in values]
    colours = [min(value, 255) * GREY if deep else value for value in values]
    return MaskValues(places, indexes, colours, list(range(len(values))))


def read_legends(folder: Path, masks: Sequence[Path], known_classes: Sequence[str] = ()) -> dict[Path, Legend]:
    """Return each mask's legend: that of its own export, with the classes of them all.

    Where no file lists the classes, they are named for the values in the masks.
    """
    if not (files := _legend_files(folder)):
        known, origin = tuple(known_classes), "the model" if known_classes else "the masks"
        return dict.fromkeys(masks, _legend_of_names(known) or _legend_of_masks(folder, masks, known, origin))
    exports: dict[Path, list[Path]] = {}
    for mask in masks:
        nearest = next((files[parent] for parent in mask.parents if parent in files), None)
        if nearest is None and len({path.read_bytes() for path in files.values()}) > 1:
            raise InputError(
                f"{mask}: could follow any of {listed(files.values())}. Put its list of classes in a folder above it."
            )
        exports.setdefault(nearest or next(iter(files.values())), []).append(mask)
    legends = {path: _legend_of_file(folder, path, own) for path, own in exports.items()}
    spellings: dict[str, str] = {}
    for name in (name for legend in legends.values() for name in legend.classes):
        spellings.setdefault(name_key(name), name)
    if len(spellings) > MOST_CLASSES:
        raise InputError(f"{folder}: has {len(spellings)} classes, and a mask holds {MOST_CLASSES}. Merge some.")
    classes = tuple(spellings.values())
    note_look_alikes(folder, classes)
    merged = {path: legend.renumbered(classes) for path, legend in legends.items()}
    return {mask: merged[path] for path, own in exports.items() for mask in own}


def _legend_of_file(folder: Path, path: Path, masks: Sequence[Path]) -> Legend:
    entries = read_class_list(path)
    classes = tuple(dict.fromkeys(name for name, _, _ in entries if name_key(name) not in IGNORED_NAMES))
    if not 1 + (path.name != "label_names.txt") <= len(classes) <= MOST_CLASSES:  # that one is of one picture
        raise InputError(f"{path}: needs 2 to {MOST_CLASSES} classes, one a line, with the background first.")
    labels = [classes.index(name) if name in classes else UNLABELLED for name, _, _ in entries]
    by_index = {index: label for (_, index, _), label in zip(entries, labels, strict=True) if index is not None}
    by_colour = {colour: label for (_, _, colour), label in zip(entries, labels, strict=True) if colour is not None}
    if not by_index and not by_colour:
        if len(classes) < sum(label != UNLABELLED for label in labels):
            raise InputError(f"{path}: names a class twice. To merge two, put each one's index before the name.")
        return _legend_of_masks(folder, masks, classes, path.name)
    if len(entries) not in (len(by_index), len(by_colour)):
        raise InputError(f"{path}: some lines lack an index or colour, or share one. Give each class its own.")
    return Legend(classes, by_index or dict(enumerate(labels)), by_colour, path.name)


def _legend_files(folder: Path) -> dict[Path, Path]:
    """Return the list of classes in each folder that has one."""
    paths = [path for path in find_files(folder) if path.name.lower() in LEGEND_FILES]
    if not paths and folder.resolve().name.lower() in SPLITS:
        paths = [path for path in find_files(folder / "..", recursive=False) if path.name.lower() in LEGEND_FILES]
    return {path.parent: path for path in sorted(paths, key=lambda path: -LEGEND_FILES.index(path.name.lower()))}


def _legend_of_names(classes: tuple[str, ...]) -> Legend | None:
    """Return the legend of a model whose classes were named for the values in its masks."""
    names = [name if name != BACKGROUND else None for name in classes]
    if len(classes) > 1 and all(name is None or re.fullmatch(r"class [0-9]+", name) for name in names):
        return Legend(classes, {int(name[6:]) if name else 0: at for at, name in enumerate(names)}, {}, "the model")
    if len(classes) > 1 and all(name is None or HEX.fullmatch(name) for name in names):
        return Legend(classes, {}, {int(name[1:], 16) if name else 0: at for at, name in enumerate(names)}, "the model")
    return None


def _legend_of_masks(folder: Path, masks: Sequence[Path], classes: tuple[str, ...], origin: str) -> Legend:
    """Return the legend for classes that are only named, or not even that."""
    pairs: set[tuple[int | None, int]] = set()
    for mask in masks:
        values = read_mask_values(mask)
        pairs.update((values.indexes[place], values.colours[place]) for place in values.used)
        grey = all(index is not None and colour == index * GREY for index, colour in pairs)
        if grey and any(index in range(1, len(classes)) for index, _ in pairs):
            break  # plainly indexes; any that is out of range is named when its mask is read
    indexes, colours = {index for index, _ in pairs}, {colour for _, colour in pairs}
    if len(pairs) > len(indexes) and len(pairs) > len(colours):
        indexes.add(None)  # an editor has given each file its own palette, so only the colours mean anything
    listing = ", ".join(f"#{colour:06x}" for colour in sorted(colours)[:12])
    if None in indexes and len(colours) == 2 and 0 in colours and len(classes) in (0, 2):
        return Legend(classes or (BACKGROUND, "foreground"), {}, {0: 0, max(colours): 1}, origin)
    if None in indexes and (classes or len(colours) > MOST_CLASSES):
        raise InputError(
            f"{folder}: its masks are in colour ({listing}), and nothing says which class has which. "
            "In classes.txt, put each colour after its name, as in: weed #ff0000"
        )
    if None in indexes:
        names = tuple(f"#{colour:06x}" if colour else BACKGROUND for colour in sorted(colours))
        return Legend(names, {}, {colour: label for label, colour in enumerate(sorted(colours))}, origin)
    if indexes == {0, 255} and len(classes) in (0, 2):
        return Legend(classes or (BACKGROUND, "foreground"), {0: 0, 255: 1}, {}, origin)
    if classes:
        return Legend(classes, {index: index for index in range(len(classes))}, {}, origin)
    found = sorted(index for index in indexes if index is not None and index != UNLABELLED)
    names = tuple(f"class {index}" if index else BACKGROUND for index in found)
    return Legend(names, {index: label for label, index in enumerate(found)}, {}, origin)
