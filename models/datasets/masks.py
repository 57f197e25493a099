"""Data sets of pictures with a class for every pixel."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge.camera.photos import find_photos, photo_size, read_photo
from edge.errors import InputError
from edge.vision.model import Picture
from models.datasets.formats.legend import Legend, read_legend, read_mask_values
from models.datasets.splits import SPLITS, DataSet, make_data_set

MASK_FOLDERS = {"masks", "mask", "labels", "annotations", "gt", "segmentationclass"}
IMAGE_FOLDERS = {"images", "image", "imgs", "img", "photos", "jpegimages"}
MASK_ENDING = re.compile(r"[_.-](mask|label|annotation|gt)$")
GALLERY_ENDING = "-samples.png"  # `train spn` writes this beside its bundle, which may be inside the data set


class MaskSample(Protocol):
    @property
    def image(self) -> Path: ...

    def read(self) -> tuple[Picture, NDArray[np.uint8]]:
        """Return the upright picture, and each pixel's class index or UNLABELLED."""


@dataclass(frozen=True, slots=True)
class PaintedSample:
    image: Path
    mask: Path
    legend: Legend

    def read(self) -> tuple[Picture, NDArray[np.uint8]]:
        return read_photo(self.image), self.legend.indexes(read_mask_values(self.mask), self.mask)


def read_mask_set(folder: Path, known_classes: Sequence[str] = (), fill_boxes: bool = False) -> DataSet[MaskSample]:
    """Read pictures with mask files, COCO polygons or YOLO segments.

    `known_classes`, such as a model's, name the indexes in masks when the folder has no list of its own.
    """
    pairs = _pair_up(folder)
    if not pairs:
        from models.datasets.polygons import read_polygon_set

        return read_polygon_set(folder, fill_boxes)
    for image, mask in pairs:
        if (size := photo_size(image)) != (mask_size := photo_size(mask)):
            raise InputError(
                f"{mask}: is {mask_size[0]}x{mask_size[1]} pixels, but {image.name} is {size[0]}x{size[1]} when "
                "upright. Export the mask at its picture's size."
            )
    legend = read_legend(folder, [mask for _, mask in pairs], known_classes)
    given: dict[str, list[MaskSample]] = defaultdict(list)
    for image, mask in pairs:
        names = (part.lower() for part in image.relative_to(folder).parts[:-1])
        given[next((SPLITS[name] for name in names if name in SPLITS), "")].append(PaintedSample(image, mask, legend))
    return make_data_set(folder, legend.classes, given)


def is_mask(path: Path) -> bool:
    """Return whether a picture's path within its data set marks it as a mask."""
    folders = {part.casefold() for part in path.parts[:-1]}
    return bool(folders & MASK_FOLDERS or MASK_ENDING.search(path.stem.casefold()))


def _pair_up(folder: Path) -> list[tuple[Path, Path]]:
    """Match pictures with masks by their paths, less the folders and endings that only tell the two apart."""
    images: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    masks: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in find_photos(folder):
        *parents, stem = (part.casefold() for part in path.relative_to(folder).with_suffix("").parts)
        if "segmentationobject" in parents:  # CVAT writes masks of instances beside those of classes
            continue
        place = [SPLITS.get(part, part) for part in parents if part not in MASK_FOLDERS | IMAGE_FOLDERS]
        # `x_image` goes with `x_mask`, and `x.jpg` with `x.jpg.png`.
        name = re.sub(r"[_-]image$|\.(jpe?g|png|tiff?)$", "", MASK_ENDING.sub("", stem))
        (masks if is_mask(path.relative_to(folder)) else images)[(*place, name)].append(path)
    for key, paths in images.items():  # `x.png` right beside `x.jpg`
        painted = [path for path in paths if path.suffix.lower() == ".png"]
        if len(paths) == 2 and len(painted) == 1 and key not in masks:
            masks[key] = painted
            paths.remove(painted[0])
    if not masks:
        return []
    images = {key: paths for key, paths in images.items() if key in masks or not paths[0].name.endswith(GALLERY_ENDING)}
    if not images:
        raise InputError(f"{folder}: has masks but no pictures. Put the pictures in a folder named images.")
    for key, paths in images.items():
        if key not in masks:
            raise InputError(
                f"{paths[0]}: has no mask. Add masks/{paths[0].stem}.png or {paths[0].stem}_mask.png, "
                "or move the picture out of the data set."
            )
        for rivals in (paths, masks[key]):
            if len(rivals) > 1:
                raise InputError(f"{rivals[0]}: {rivals[1]} has the same name, so masks cannot be matched. Keep one.")
    return [(paths[0], masks[key][0]) for key, paths in images.items()]
