"""Data sets of pictures with a class for every pixel."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge.camera.photos import photo_size, read_photo
from edge.errors import InputError
from edge.problems import Problems, grouped, note
from edge.vision.model import Picture
from models.datasets.formats.legend import Legend, is_background, read_legends, read_mask_values
from models.datasets.labels import IMAGE_FOLDERS, MASK_ENDING, MASK_FOLDERS, is_mask, original_photos
from models.datasets.splits import SPLITS, DataSet, make_data_set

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
    legends: dict[Path, Legend] = field(repr=False, compare=False)  # of every mask in the data set

    def read(self) -> tuple[Picture, NDArray[np.uint8]]:
        try:
            labels = self.legends[self.mask].indexes(read_mask_values(self.mask), self.mask)
        except InputError:  # reading every mask beforehand would slow each sound data set down
            faults = Problems()
            for mask, legend in self.legends.items():
                with faults.caught():
                    legend.indexes(read_mask_values(mask), mask)
            faults.raise_any()
            raise
        return read_photo(self.image), labels


def read_mask_set(folder: Path, known_classes: Sequence[str] = (), fill_boxes: bool = False) -> DataSet[MaskSample]:
    """Read pictures with mask files, outlines or brushed shapes.

    `known_classes`, such as a model's, name the background, and the indexes in masks when the folder has no list.
    """
    faults = Problems()
    if pairs := _pair_up(folder, faults):
        data_set = _painted_set(folder, pairs, known_classes, faults)
    else:
        from models.datasets.polygons import read_polygon_set

        faults.raise_any()
        data_set = read_polygon_set(folder, fill_boxes)
    # Tools call it background, and weed models soil.
    ours, theirs = ([name for name in names if is_background(name)] for names in (data_set.classes, known_classes))
    if len(ours) == len(theirs) == 1:
        return replace(data_set, classes=tuple(theirs[0] if name in ours else name for name in data_set.classes))
    return data_set


def _painted_set(
    folder: Path, pairs: list[tuple[Path, Path]], known_classes: Sequence[str], faults: Problems
) -> DataSet[MaskSample]:
    for image, mask in pairs:
        with faults.caught():
            if (size := photo_size(image)) != (mask_size := photo_size(mask)):
                raise InputError(
                    f"{mask}: is {mask_size[0]}x{mask_size[1]} pixels, but {image.name} is {size[0]}x{size[1]} when "
                    "upright. Export the mask at its picture's size."
                )
    with faults.caught():
        legends = read_legends(folder, [mask for _, mask in pairs], known_classes)
    faults.raise_any()
    given: dict[str, list[MaskSample]] = defaultdict(list)
    for image, mask in pairs:
        names = (part.lower() for part in image.relative_to(folder).parts[:-1])
        given[next((SPLITS[name] for name in names if name in SPLITS), "")].append(PaintedSample(image, mask, legends))
    return make_data_set(folder, legends[pairs[0][1]].classes, given)


def _pair_up(folder: Path, faults: Problems) -> list[tuple[Path, Path]]:
    """Match pictures with masks by their paths, less the folders and endings that only tell the two apart."""
    images: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    masks: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in original_photos(folder):
        *parents, stem = (part.casefold() for part in path.relative_to(folder).with_suffix("").parts)
        place = [SPLITS.get(part, part) for part in parents if part not in MASK_FOLDERS | IMAGE_FOLDERS]
        # `x_image` goes with `x_mask`, and `x.jpg` with `x.jpg.png`. LabelMe writes `img` and `label`.
        name = re.sub(r"^img$|[_-]image$|\.(jpe?g|png|tiff?)$", "", MASK_ENDING.sub("", stem))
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
        from models.datasets.shapes import is_shape_set

        if not is_shape_set(folder):  # or else they are photos beside their labels, in a folder named for those
            faults.add(f"{folder}: has masks but no pictures. Put the pictures in a folder named images.")
        return []
    for key, paths in images.items():
        if key not in masks:
            faults.add(
                f"{paths[0]}: has no mask. Add masks/{paths[0].stem}.png or {paths[0].stem}_mask.png, "
                "or move the picture out of the data set."
            )
        for rivals in (paths, masks.get(key, [])):
            if len(rivals) > 1:
                faults.add(f"{rivals[0]}: {rivals[1]} has the same name, so masks cannot be matched. Keep one.")
    for message in grouped(
        f"{masks[key][0]}: has no picture, so it is not used." for key in masks if key not in images
    ):
        note(message)
    return [(paths[0], masks[key][0]) for key, paths in images.items() if key in masks]
