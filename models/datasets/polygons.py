"""COCO polygons and YOLO segments, painted as masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edge.bundle.manifest import MOST_CLASSES
from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.vision.model import Picture
from models.datasets.formats.legend import BACKGROUND, UNLABELLED, is_background
from models.datasets.labels import Shape, ShapeSample
from models.datasets.shapes import is_shape_set, read_shape_set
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
        for shape in sorted(shapes, key=lambda shape: (bool(shape.polygons), -_area(shape))):
            _paint(mask, shape, self.labels[shape.label], self.fill_boxes)
        return rgb, mask


def read_polygon_set(data: Path, fill_boxes: bool = False) -> DataSet[Any]:
    """Class 0 is whatever no shape covers. With `fill_boxes`, a bare box counts as all object."""
    if not is_shape_set(data):
        cause = "holds no masks, COCO polygons or YOLO segments" if data.exists() else "does not exist"
        raise InputError(f"{data}: {cause}. Put pictures in images/ and PNG masks of the same names in masks/.")
    shapes = read_shape_set(data)
    if not fill_boxes and not any(shape.polygons for sample in shapes.split("all") for shape in sample.shares):
        raise InputError(
            f"{data}: has boxes or run-length masks, but no polygons. Train a detector on boxes, "
            "or export the labels as polygons or PNG masks."
        )
    background = next(filter(is_background, shapes.classes), BACKGROUND)
    classes = tuple(dict.fromkeys([background, *shapes.classes]))
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{data}: has {len(classes)} classes, and a mask holds {MOST_CLASSES}. Merge some.")
    labels = tuple(classes.index(name) for name in shapes.classes)
    train, val, test = (
        [OutlinedSample(s, labels, fill_boxes) for s in part] for part in (shapes.train, shapes.val, shapes.test)
    )
    return DataSet(shapes.folder, classes, train, val, test, shapes.given)


def _area(shape: Shape) -> float:
    left, top, right, bottom = shape.xyxy
    return (right - left) * (bottom - top)


def _paint(mask: NDArray[np.uint8], shape: Shape, label: int, fill_box: bool) -> None:
    left, top = (max(0, int(edge)) for edge in shape.xyxy[:2])
    right, bottom = (int(np.ceil(edge)) for edge in shape.xyxy[2:])
    box = mask[top:bottom, left:right]
    if not shape.polygons:
        box[:] = label if fill_box else UNLABELLED
    elif box.size:
        fine = Image.new("1", (box.shape[1] * FINENESS, box.shape[0] * FINENESS))
        for polygon in shape.polygons:
            ImageDraw.Draw(fine).polygon(((polygon - (left, top)) * FINENESS).ravel().tolist(), fill=1)
        box[np.asarray(fine.resize(box.shape[::-1], Image.Resampling.NEAREST))] = label
