"""Pascal VOC data sets: an XML file of boxes for each picture."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from edge.errors import InputError
from edge.files import read_text
from models.datasets.collector import Collector
from models.datasets.formats.documents import files_holding, read_xml
from models.datasets.labels import Shape, files_in, labelled_size, original_photos, outlined, split_named, turned_box

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COMMENT_OR_OBJECT = re.compile(r"<!--.*?(?:-->|\Z)|<object[\s>/]", re.DOTALL | re.IGNORECASE)


def find_files(folder: Path) -> list[Path]:
    """Return the XML files that hold an <annotation>. One that was emptied is known by its picture's name."""
    if not (paths := files_in(folder, ".xml")):
        return []
    sound, stems = set(files_holding(folder, ".xml", b"</annotation>")), {p.stem for p in original_photos(folder)}
    return [path for path in paths if path in sound or path.stem in stems]


def read(collector: Collector, paths: list[Path]) -> None:
    collector.sort_classes = True
    listed = _listed_splits(collector.folder)
    for path in paths:
        with collector.faults.caught():
            folders = path.relative_to(collector.folder).parts[:-1]
            _read_file(collector, path, listed.get(path.stem.lower()) or split_named(folders))


def _listed_splits(folder: Path) -> dict[str, str | None]:
    lists = {path.stem.lower(): path for path in files_in(folder, ".txt") if path.parent.name.lower() == "main"}
    return {
        line.strip().lower(): split_named([name])
        for name in ("val", "valid", "test", "train")  # a picture in two lists is trained on, so it is not scored
        if name in lists
        for line in read_text(lists[name]).splitlines()
    }


def _read_file(collector: Collector, path: Path, split: str | None) -> None:
    root, text = read_xml(path)
    if root.tag != "annotation":
        raise InputError(f"{path}: holds <{root.tag}>, not Pascal VOC's <annotation>. Export it as Pascal VOC.")
    if not len(root):
        raise InputError(f"{path}: its <annotation> is empty, so its labels may be lost. Save it again.")
    # Files get renamed in pairs while <filename> stays as it was, so the XML file's own name comes first.
    stated = Path((root.findtext("filename") or "").strip().replace("\\", "/")).stem
    photo = collector.find_photo(path, [path.stem, stated], split)
    width, height = (_number(root, f"size/{side}", str(path), "0") for side in ("width", "height"))
    size = labelled_size(photo, width, height, str(path))
    collector.add_photo(photo, split)
    for element, line in zip(root.iter("object"), _object_lines(text), strict=False):
        place = f"{path}: line {line}"
        with collector.faults.caught():
            if not (name := (element.findtext("name") or "").strip()):
                raise InputError(f"{place}: this object has no <name>. Name or remove it.")
            difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
            shape = replace(_shape(element, collector.label(name), place), difficult=difficult)
            collector.add_shape(photo, shape, place, size)


def _shape(element: Element, label: int, place: str) -> Shape:
    if element.find("robndbox") is not None:  # roLabelImg's, in radians
        x, y, w, h, turn = (_number(element, f"robndbox/{name}", place) for name in ("cx", "cy", "w", "h", "angle"))
        return turned_box(label, (x - w / 2, y - h / 2, x + w / 2, y + h / 2), math.degrees(turn))
    turns = [_number(one, "value", place) for one in element.iterfind("attributes/attribute[name='rotation']")]
    box = turned_box(label, [_number(element, f"bndbox/{corner}", place) for corner in _CORNERS], sum(turns))
    if element.find("polygon/y3") is None:
        return box
    corners = range(1, len(element.findall("polygon/*")) // 2 + 1)  # Roboflow's <x1>, <y1>, <x2> and so on
    points = [_number(element, f"polygon/{axis}{corner}", place) for corner in corners for axis in "xy"]
    return replace(outlined(label, points), xyxy=box.xyxy)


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
