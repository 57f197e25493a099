"""CVAT's own export, "CVAT for images": one XML file with every picture's shapes."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from edge.errors import InputError
from models.datasets.collector import Collector
from models.datasets.formats.documents import files_holding, read_xml
from models.datasets.labels import Shape, brushed, ellipse, labelled_size, outlined, split_named, turned_box


def find_files(data: Path) -> list[Path]:
    return files_holding(data, ".xml", b"<annotations>")


def read(collector: Collector, paths: list[Path]) -> None:
    for path in paths:
        with collector.faults.caught():
            root, _ = read_xml(path)
            if root.find("track") is not None:
                raise InputError(f'{path}: holds tracks through a video. Export it as "CVAT for images".')
            for name in root.iterfind("meta//labels/label/name"):
                collector.label(name.text or "")
            for index, image in enumerate(root.iterfind("image")):
                with collector.faults.caught():
                    _read_image(collector, path, image, f"{path}: image[{index}]")


def _read_image(collector: Collector, path: Path, image: Element, place: str) -> None:
    split = split_named([*path.relative_to(collector.folder).parts[:-1], image.get("subset", "")])
    photo = collector.find_photo(path, [image.get("name", "")], split)
    collector.add_photo(photo, split)
    try:
        size = labelled_size(photo, float(image.get("width", 0)), float(image.get("height", 0)), place)
        for element in image:
            if element.tag in ("points", "polyline"):
                collector.add_mark(photo, _numbers(element, "points"), place, size)
            elif shape := _shape(element, collector.label(element.attrib["label"]), size):
                collector.add_shape(photo, shape, place, size)
            else:
                collector.notes.append(f"{place}: a <{element.tag}> is not used.")
    except InputError:
        raise
    except (KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: a shape lacks a value, or has a wrong one ({error}). Export it again.") from error


def _shape(element: Element, label: int, size: tuple[float, float]) -> Shape | None:
    turn_deg = float(element.get("rotation", 0))
    match element.tag:
        case "box":
            return turned_box(label, _numbers(element, "xtl", "ytl", "xbr", "ybr"), turn_deg)
        case "ellipse":
            x, y, across, down = _numbers(element, "cx", "cy", "rx", "ry")
            return ellipse(label, x, y, across, down, turn_deg)
        case "polygon":
            return outlined(label, _numbers(element, "points"))
        case "mask":  # runs along the rows of its box, starting with background
            left, top, width, height, *runs = map(int, _numbers(element, "left", "top", "width", "height", "rle"))
            if not sum(runs) == width * height <= 2 * size[0] * size[1]:
                raise ValueError("the runs of a mask do not fill its box")
            return brushed(label, np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), left, top)
    return None


def _numbers(element: Element, *names: str) -> list[float]:
    return [float(number) for name in names for number in re.split("[,;]", element.attrib[name])]
