"""Outlines and brushed shapes, painted as masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edge.bundle.manifest import MOST_CLASSES
from edge.camera.photos import read_photo
from edge.class_names import name_key
from edge.errors import InputError
from edge.problems import listed, note
from edge.vision.model import Picture
from models.datasets.formats.legend import BACKGROUND, IGNORED_NAMES, UNLABELLED, is_background
from models.datasets.labels import Shape, ShapeSample
from models.datasets.shapes import FORMATS, is_shape_set, read_shape_set
from models.datasets.splits import DataSet

FINENESS = 4  # Pillow also fills the pixels that an outline only touches, which would fatten thin leaves


@dataclass(frozen=True, slots=True)
class OutlinedSample:
    outlines: ShapeSample
    labels: tuple[int, ...]  # the mask's index for each class of shape
    fill_boxes: bool = False

    @property
    def image(self) -> Path:
        return self.outlines.image

    def read(self) -> tuple[Picture, NDArray[np.uint8]]:
        rgb = read_photo(self.image)
        mask = np.zeros(rgb.shape[:2], np.uint8)
        # Smaller shapes go on top, such as a lesion on its leaf. Inside a bare box, no pixel's class is known.
        shapes = self.outlines.shapes(rgb.shape[1], rgb.shape[0])
        for shape in sorted(shapes, key=lambda shape: (not shape.is_box, -_area(shape))):
            _paint(mask, shape, self.labels[shape.label], self.fill_boxes)
        return rgb, mask


def read_polygon_set(data: Path, fill_boxes: bool = False) -> DataSet[Any]:
    """Class 0 is whatever no shape covers. With `fill_boxes`, a bare box counts as all object."""
    if not is_shape_set(data):
        cause = f"holds no masks or outlines ({', '.join(FORMATS)})" if data.exists() else "does not exist"
        raise InputError(f"{data}: {cause}. Put pictures in images/ and PNG masks of the same names in masks/.")
    shapes = read_shape_set(data)
    if not fill_boxes:
        drawn = [(sample.image.name, shape.is_box) for sample in shapes.split("all") for shape in sample.shares]
        boxed = [name for name, is_box in drawn if is_box]
        if len(boxed) == len(drawn):
            raise InputError(f"{data}: has boxes, but no outlines or masks. Train a detector on boxes.")
        if boxed:
            note(f"{data}: {len(boxed)} boxes have no outline, so their pixels are unlabelled, in {listed(boxed)}.")
    names = [BACKGROUND if name_key(name) == BACKGROUND else name for name in shapes.classes]
    background = next(filter(is_background, names), BACKGROUND)
    classes = tuple(dict.fromkeys([background, *(name for name in names if name_key(name) not in IGNORED_NAMES)]))
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{data}: has {len(classes)} classes, and a mask holds {MOST_CLASSES}. Merge some.")
    labels = tuple(classes.index(name) if name in classes else UNLABELLED for name in names)
    train, val, test = (
        [OutlinedSample(s, labels, fill_boxes) for s in part] for part in (shapes.train, shapes.val, shapes.test)
    )
    return DataSet(shapes.folder, classes, train, val, test, shapes.given)


def _area(shape: Shape) -> float:
    left, top, right, bottom = shape.xyxy
    return (right - left) * (bottom - top)


def _paint(mask: NDArray[np.uint8], shape: Shape, label: int, fill_box: bool) -> None:
    edges = np.round(shape.xyxy, 6)  # or a whole number that went through shares may fall just short
    left, top = np.floor(edges[:2]).astype(int)
    right, bottom = (np.floor(edges[2:]) + 1 if shape.with_outline else np.ceil(edges[2:])).astype(int)
    box = mask[top:bottom, left:right]
    if shape.is_box:
        box[:] = label if fill_box else UNLABELLED
    elif box.size and shape.bitmap:
        box[shape.bitmap.stretched((box.shape[1], box.shape[0]))] = label
    elif box.size:
        fineness = 1 if shape.with_outline else FINENESS
        fine = Image.new("1", (box.shape[1] * fineness, box.shape[0] * fineness))
        for polygon in (polygon for polygon in shape.polygons if len(polygon) > 1):
            points = ((polygon.round(6) - (left, top)) * fineness).ravel().tolist()
            ImageDraw.Draw(fine).polygon(points, fill=1, outline=1)
        box[np.asarray(fine.resize(box.shape[::-1], Image.Resampling.NEAREST))] = label
