"""Labelled boxes and outlines, whichever format they came in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.camera.photos import photo_size
from edge.errors import InputError
from edge.files import find_files
from models.datasets.splits import SPLITS

# Tools let a box overhang the edge a little. Further out, its numbers are in other units or for another picture.
_OVERHANG = 0.25
_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True, slots=True)
class Shape:
    label: int
    xyxy: tuple[float, float, float, float]
    polygons: tuple[NDArray[np.float64], ...] = ()  # each (points, 2); none for a plain box
    crowd: bool = False  # COCO's: a heap that nobody labelled one by one
    difficult: bool = False  # Pascal VOC's: finding it earns nothing and missing it costs nothing

    def scaled(self, x: float, y: float) -> "Shape":
        left, top, right, bottom = self.xyxy
        polygons = tuple(polygon * (x, y) for polygon in self.polygons)
        return Shape(self.label, (left * x, top * y, right * x, bottom * y), polygons, self.crowd, self.difficult)


@dataclass(frozen=True, slots=True)
class ShapeSample:
    image: Path
    shares: tuple[Shape, ...]  # in shares of the upright picture's width and height

    def shapes(self, width: int, height: int) -> list[Shape]:
        return [shape.scaled(width, height) for shape in self.shares]


# The classes, and the samples by split. Those under None were given no split.
Labelled = tuple[tuple[str, ...], dict[str | None, list[ShapeSample]]]


def clipped(shares: Sequence[float], place: str) -> tuple[float, float, float, float] | None:
    """Return corners, given as shares of the picture, cut to its edges; None if no area is left."""
    left, top, right, bottom = shares
    if not all(map(math.isfinite, shares)):
        raise InputError(f"{place}: a coordinate is not a finite number. Correct or remove this label.")
    if right < left or bottom < top:
        raise InputError(f"{place}: the box has a negative width or height. Correct or remove this label.")
    if min(shares) < -_OVERHANG or max(shares) > 1 + _OVERHANG:
        raise InputError(
            f"{place}: the box reaches far outside the picture. "
            "YOLO labels are shares of its size from 0 to 1; COCO and Pascal VOC labels are pixels."
        )
    left, top, right, bottom = max(left, 0.0), max(top, 0.0), min(right, 1.0), min(bottom, 1.0)
    return (left, top, right, bottom) if right > left and bottom > top else None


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


def sample(image: Path, shapes: Iterable[Shape]) -> ShapeSample:
    """Return the sample without repeats, which a model could only be marked down for."""
    return ShapeSample(image, tuple({(shape.label, shape.xyxy): shape for shape in shapes}.values()))


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """Return the visible files at any depth with these suffixes, in any letter case."""
    return [path for path in find_files(folder) if path.suffix.lower() in suffixes]


def split_named(names: Sequence[str]) -> str | None:
    """Return the split of the last of these names that is one, with or without a year as in `val2014`."""
    return next((split for name in reversed(names) if (split := SPLITS.get(name.lower().rstrip("0123456789")))), None)
