"""Labelled boxes and outlines, whichever format they came in."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from edge.camera.photos import find_photos, photo_size
from edge.errors import InputError
from edge.files import find_files
from models.datasets.splits import SPLITS

# Tools let a box overhang the edge a little. Further out, its numbers are in other units or for another picture.
_OVERHANG = 0.25
_ASPECT_TOLERANCE = 0.02
_ELLIPSE_SIDES = 48
MASK_FOLDERS = {"masks", "mask", "labels", "annotations", "gt", "segmentationclass", "segmentationclasspng"}
IMAGE_FOLDERS = {"images", "image", "imgs", "img", "photos", "jpegimages"}
MASK_ENDING = re.compile(r"[_.-](mask|label|annotation|gt)$|^label$")
# What tools write beside the photos: pictures with the labels drawn on, and masks of instances.
_PREVIEW_FOLDER = re.compile(r"visuali[sz]ations?$|^(previews?|overlays?|viz|segmentationobject(png)?)$", re.I)


class Bitmap(NamedTuple):
    """A brushed mask that fills its shape's box, at one bit a pixel."""

    size: tuple[int, int]
    bits: bytes

    def stretched(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        return np.asarray(Image.frombytes("1", *self).resize(size, Image.Resampling.NEAREST))


@dataclass(frozen=True, slots=True)
class Shape:
    label: int
    xyxy: tuple[float, float, float, float]
    polygons: tuple[NDArray[np.float64], ...] = ()  # each (points, 2); none for a plain box
    crowd: bool = False  # COCO's: a heap that nobody labelled one by one
    difficult: bool = False  # Pascal VOC's: finding it earns nothing and missing it costs nothing
    bitmap: Bitmap | None = None
    with_outline: bool = False  # LabelMe's points are pixels, and those on the outline belong to the shape

    @property
    def is_box(self) -> bool:
        return not self.polygons and self.bitmap is None

    def scaled(self, x: float, y: float) -> "Shape":
        left, top, right, bottom = self.xyxy
        polygons = tuple(polygon * (x, y) for polygon in self.polygons)
        return replace(self, xyxy=(left * x, top * y, right * x, bottom * y), polygons=polygons)


@dataclass(frozen=True, slots=True)
class ShapeSample:
    image: Path
    shares: tuple[Shape, ...]  # in shares of the upright picture's width and height

    def shapes(self, width: int, height: int) -> list[Shape]:
        return [shape.scaled(width, height) for shape in self.shares]


def around(label: int, points: ArrayLike) -> Shape:
    """Return the upright box around some points."""
    xy = np.reshape(points, (-1, 2)).astype(float)
    return Shape(label, (*xy.min(0).tolist(), *xy.max(0).tolist()))  # type: ignore[arg-type]


def outlined(label: int, *polygons: ArrayLike) -> Shape:
    rings = tuple(np.reshape(polygon, (-1, 2)).astype(float) for polygon in polygons)
    return replace(around(label, np.concatenate(rings)), polygons=rings)


def brushed(label: int, pixels: NDArray[np.bool_], left: float, top: float) -> Shape:
    """Return the shape of a mask whose first pixel lies at `left` and `top`."""
    rows, columns = np.flatnonzero(pixels.any(1)), np.flatnonzero(pixels.any(0))
    if not rows.size:
        return Shape(label, (left, top, left, top))
    picture = Image.fromarray(pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    box = around(label, np.add((left, top), [(columns[0], rows[0]), (columns[-1] + 1, rows[-1] + 1)]))
    return replace(box, bitmap=Bitmap(picture.size, picture.tobytes()))


def turned_box(label: int, xyxy: Sequence[float], clockwise_deg: float) -> Shape:
    """Return the upright box around one that was turned about its middle, as CVAT stores them."""
    left, top, right, bottom = xyxy
    if not clockwise_deg or right < left or bottom < top:
        return Shape(label, (left, top, right, bottom))
    corners = np.array([left, right]) + 1j * np.array([[top], [bottom]])
    return around(label, _turned(corners.ravel(), corners.mean(), clockwise_deg))


def ellipse(label: int, x: float, y: float, across: float, down: float, clockwise_deg: float = 0.0) -> Shape:
    angles = np.linspace(0, math.tau, _ELLIPSE_SIDES, endpoint=False)
    points = x + across * np.cos(angles) + 1j * (y + down * np.sin(angles))
    return outlined(label, _turned(points, complex(x, y), clockwise_deg))


def _turned(points: NDArray[np.complex128], middle: complex, clockwise_deg: float) -> NDArray[np.float64]:
    points = middle + (points - middle) * np.exp(1j * math.radians(clockwise_deg))
    return np.column_stack([points.real, points.imag])


def clipped(shape: Shape, place: str) -> Shape | None:
    """Return a shape, given in shares of the picture, with its box cut to the edges; None if no area is left."""
    left, top, right, bottom = shape.xyxy
    if not all(map(math.isfinite, shape.xyxy)):
        raise InputError(f"{place}: a coordinate is not a finite number. Correct or remove this label.")
    if right < left or bottom < top:
        raise InputError(f"{place}: the box has a negative width or height. Correct or remove this label.")
    if min(shape.xyxy) < -_OVERHANG or max(shape.xyxy) > 1 + _OVERHANG:
        raise InputError(
            f"{place}: the box reaches far outside the picture. "
            "YOLO labels are shares of its size from 0 to 1; those of other formats are pixels."
        )
    box = max(left, 0.0), max(top, 0.0), min(right, 1.0), min(bottom, 1.0)
    if box[2] <= box[0] or box[3] <= box[1]:
        return None
    return shape if box == shape.xyxy else replace(shape, xyxy=box)


def labelled_size(image: Path, width: float, height: float, place: str) -> tuple[float, float]:
    """Return the size that pixel labels refer to: the one stated, which a resized copy still fits, or the photo's."""
    actual_width, actual_height = photo_size(image)
    if not (width > 0 and height > 0):
        return actual_width, actual_height
    if not abs(width * actual_height / (height * actual_width) - 1) <= _ASPECT_TOLERANCE:
        raise InputError(
            f"{place}: drawn on a {width:g}×{height:g} picture, but {image} is {actual_width}×{actual_height} when "
            "upright. Label it in a tool that applies EXIF rotation, or restore the original photo."
        )
    return width, height


def original_photos(folder: Path) -> list[Path]:
    """Return the pictures of a data set, without the previews that its tool drew."""
    return [
        path
        for path in find_photos(folder)
        if path.stem != "label_viz" and not any(map(_PREVIEW_FOLDER.search, path.relative_to(folder).parts[:-1]))
    ]


def is_mask(path: Path) -> bool:
    """Return whether a picture's path within its data set marks it as a mask."""
    folders = {part.casefold() for part in path.parts[:-1]}
    return bool(folders & MASK_FOLDERS or MASK_ENDING.search(path.stem.casefold()))


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """Return the visible files at any depth with these suffixes, in any letter case."""
    return [path for path in find_files(folder) if path.suffix.lower() in suffixes]


def split_named(names: Sequence[str]) -> str | None:
    """Return the split of the last of these names that is one, also as in `val2014` and CVAT's `obj_valid_data`."""
    words = (re.sub(r"^obj_|_data$|\d+$", "", name.lower()) for name in reversed(names))
    return next((SPLITS[word] for word in words if word in SPLITS), None)
