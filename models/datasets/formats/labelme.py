"""LabelMe, AnyLabeling and X-AnyLabeling: a JSON file of shapes for each picture."""

import io
import math
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from edge.errors import InputError
from models.datasets.collector import Collector
from models.datasets.formats.documents import files_holding, read_json
from models.datasets.labels import Shape, around, brushed, ellipse, files_in, labelled_size, outlined, split_named


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None  # joins the parts of one object
    difficult: bool | None = False
    mask: bytes | None = None  # a PNG that starts at the first point


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def find_files(data: Path) -> list[Path]:
    return files_holding(data, ".json", b'"shapes"') if data.is_dir() else []


def read(collector: Collector, paths: list[Path]) -> None:
    collector.sort_classes = True
    stems, sound = {photo.stem.lower() for photo in collector.photos}, set(paths)
    # A file that was emptied or cut short is known only by its name.
    for path in files_in(collector.folder, ".json"):
        if path in sound or path.stem.lower() in stems:
            with collector.faults.caught():
                _read_file(collector, path, read_json(path, _File, "LabelMe JSON"))


def _read_file(collector: Collector, path: Path, file: _File) -> None:
    split = split_named(path.relative_to(collector.folder).parts[:-1])
    # Files get moved and renamed in pairs while `imagePath` stays as it was, so the file's own name comes first.
    photo = collector.find_photo(path, [path.stem, file.image_path or ""], split)
    size = labelled_size(photo, file.image_width or 0, file.image_height or 0, str(path))
    collector.add_photo(photo, split)
    objects: dict[object, tuple[Shape, str]] = {}
    for index, drawn in enumerate(file.shapes):
        place = f"{path}: shapes[{index}]"
        with collector.faults.caught():
            if not drawn.label.strip() or not drawn.points:
                raise InputError(f"{place}: has no label or no points. Correct or remove it.")
            if drawn.shape_type in ("point", "points", "line", "linestrip"):
                collector.add_mark(photo, drawn.points, place, size)
                continue
            shape = replace(_shape(drawn, collector.label(drawn.label), place), difficult=bool(drawn.difficult))
            key = (shape.label, drawn.group_id) if drawn.group_id is not None and shape.polygons else index
            if key in objects:
                whole = outlined(shape.label, *objects[key][0].polygons, *shape.polygons)
                shape = replace(shape, xyxy=whole.xyxy, polygons=whole.polygons)
            objects[key] = shape, place
    for shape, place in objects.values():
        with collector.faults.caught():
            collector.add_shape(photo, shape, place, size)


def _shape(drawn: _Shape, label: int, place: str) -> Shape:
    match drawn.shape_type or "polygon", drawn.points:
        case "polygon", _:
            return replace(outlined(label, drawn.points), with_outline=True)
        case "rectangle" | "rotation" | "oriented_rectangle", _:
            return around(label, drawn.points)
        case "circle", [centre, rim]:
            return ellipse(label, *centre, math.dist(centre, rim), math.dist(centre, rim))
        case "mask", [(left, top), *_]:
            try:
                with Image.open(io.BytesIO(drawn.mask or b""), formats=["PNG"]) as picture:
                    return brushed(label, np.asarray(picture.convert("L")) > 0, int(left), int(top))
            except (OSError, SyntaxError, Image.DecompressionBombError) as error:
                raise InputError(f"{place}: its mask is not a PNG picture. Draw it again.") from error
    raise InputError(
        f"{place}: a {drawn.shape_type!r} of {len(drawn.points)} points is not read. Draw a polygon or a rectangle."
    )
