"""Pascal VOC data sets: an XML file of boxes for each picture."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from edge.camera.photos import find_photos
from edge.class_names import name_key
from edge.errors import InputError
from edge.files import read_text
from models.datasets.labels import Labelled, Shape, ShapeSample, clipped, files_in, labelled_size, sample, split_named

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COMMENT_OR_OBJECT = re.compile(r"<!--.*?(?:-->|\Z)|<object[\s>/]", re.DOTALL | re.IGNORECASE)


def find_files(folder: Path) -> list[Path]:
    """Return the XML files, but for the notes that GIS tools leave beside pictures."""
    return [path for path in files_in(folder, ".xml") if not path.name.lower().endswith(".aux.xml")]


def read_voc(folder: Path, paths: list[Path]) -> Labelled:
    photos = defaultdict(list)
    for photo in find_photos(folder):
        if not photo.parent.name.lower().startswith("segmentation"):  # VOC keeps masks under the pictures' names
            photos[photo.stem.lower()].append(photo)
    listed = _listed_splits(folder)
    read = [(path, *_read(path, photos)) for path in paths]
    # Names are typed anew for each box, so `Weed` and `weed` are one class.
    spellings = {name_key(name): name for _, _, named in reversed(read) for name, _ in reversed(named)}
    labels = {name: index for index, name in enumerate(sorted(spellings))}
    splits: dict[str | None, list[ShapeSample]] = {}
    for path, photo, named in read:
        split = listed.get(path.stem.lower()) or split_named(path.relative_to(folder).parts[:-1])
        shapes = [replace(shape, label=labels[name_key(name)]) for name, shape in named]
        splits.setdefault(split, []).append(sample(photo, shapes))
    return tuple(spellings[name] for name in labels), splits


def _listed_splits(folder: Path) -> dict[str, str | None]:
    lists = {path.stem.lower(): path for path in files_in(folder, ".txt") if path.parent.name.lower() == "main"}
    return {
        line.strip().lower(): split_named([name])
        for name in ("val", "valid", "test", "train")  # a picture in two lists is trained on, so it is not scored
        if name in lists
        for line in read_text(lists[name]).splitlines()
    }


def _read(path: Path, photos: dict[str, list[Path]]) -> tuple[Path, list[tuple[str, Shape]]]:
    text = read_text(path)
    try:
        root = ElementTree.fromstring(text.strip() or "<annotation/>")
    except ElementTree.ParseError as error:
        cause = str(error).partition(":")[0]
        raise InputError(f"{path}: line {error.position[0]}: {cause}. Correct the XML.") from error
    except DefusedXmlException as error:
        raise InputError(f"{path}: declares XML entities, which are not read. Remove its DOCTYPE.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{path}: holds <{root.tag}>, not Pascal VOC's <annotation>. Export it as Pascal VOC.")
    photo = _photo(path, root, photos)
    stated = [_number(root, f"size/{side}", str(path), "0") for side in ("width", "height")]
    width, height = labelled_size(photo, stated[0], stated[1], str(path))
    named = []
    for element, line in zip(root.iter("object"), _object_lines(text), strict=False):
        place = f"{path}: line {line}"
        if not (name := (element.findtext("name") or "").strip()):
            raise InputError(f"{place}: this object has no <name>. Name or remove it.")
        left, top, right, bottom = (_number(element, f"bndbox/{corner}", place) for corner in _CORNERS)
        if box := clipped((left / width, top / height, right / width, bottom / height), place):
            difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
            named.append((name, Shape(0, box, difficult=difficult)))
    return photo, named


def _object_lines(text: str) -> Iterator[int]:
    """Yield the line of each <object>, since the parser keeps no positions."""
    line, counted = 1, 0
    for match in _COMMENT_OR_OBJECT.finditer(text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        if not match.group().startswith("<!"):
            yield line
    yield from itertools.repeat(line)


def _number(parent: Element, name: str, place: str, default: str = "") -> float:
    text = (parent.findtext(name) or "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{place}: <{name}> must be a number of pixels, not {text[:40]!r}. Correct it.") from None


def _photo(path: Path, root: Element, photos: dict[str, list[Path]]) -> Path:
    # Files get renamed in pairs while <filename> stays as it was, so the XML file's own name comes first.
    stated = Path((root.findtext("filename") or "").strip().replace("\\", "/")).stem.lower()
    candidates = photos.get(path.stem.lower()) or photos.get(stated)
    if not candidates:
        raise InputError(f"{path}: no picture has this name. Add the picture, or remove this file.")
    split = split_named(path.parts[:-1])
    return max(candidates, key=lambda photo: (photo.parent == path.parent, split_named(photo.parts[:-1]) == split))
