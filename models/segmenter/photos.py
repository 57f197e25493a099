"""A mask data set in memory, at the scale that the network will work at."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from edge.camera.photos import photo_size
from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.model import Picture
from edge.vision.segmentation.network import CELL_PX
from edge.vision.segmentation.upsampling import trace_classes
from edge.vision.tiling.scaling import Scaled
from edge.vision.tiling.tiles import round_up
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import MaskSample
from models.datasets.splits import DataSet
from models.evaluation.confusion import confusion, scores_by_class
from models.segmenter.crops import cover
from models.training.loop import tell

Photo = NDArray[np.uint8]  # (height, width, 4): RGB and the class

_CELLS_PX = (32, 16, 8, 4, 2)
_OUTLINE_WINDOWS, _OUTLINE_WINDOW_PX = 40, 256
_PIECE_PX = 1024
_MOST_VALIDATION_PIXELS = 40_000_000


@dataclass(frozen=True, slots=True)
class Photos:
    classes: tuple[str, ...]
    train: list[Photo]
    val: list[Photo]


def read_photos(data: DataSet[MaskSample]) -> Photos:
    """Read the training and validation splits, and refuse what no training could succeed on."""
    if not (data.train and data.val):
        raise InputError(
            f"{data.folder}: needs at least two labelled photos outside the test split, one to learn from and one to "
            "check against. About 25 give a usable model."
        )
    if len(data.classes) < 2:
        raise InputError(f"{data.folder}: has only the class {data.classes[0]}. Label at least one more.")
    needed = sum(4 * np.prod(photo_size(sample.image)) for sample in data.train + data.val)
    if needed > (allowed := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2):
        raise InputError(
            f"{data.folder}: the photos would take {needed / 2**30:.1f} GB, and half of this machine's memory is "
            f"{allowed / 2**30:.1f} GB. Train on fewer or smaller photos."
        )
    train, val = ([np.dstack(sample.read()) for sample in split] for split in (data.train, data.val))
    if missing := _missing(train, data.classes):
        raise InputError(
            f"{data.folder}: no training photo shows {missing}, so it cannot be learnt. Label it in more photos, "
            "or take it off the list of classes."
        )
    if missing := _missing(val, data.classes):
        tell(f"{data.folder}: no validation photo shows {missing}, so it goes unchecked. Add one that does to val.")
    return Photos(data.classes, train, val)


def coarsest_cell_px(photos: Photos, least_iou: float) -> int:
    """Return the largest cell in which the training masks can be drawn with every class keeping `least_iou`."""
    classes = len(photos.classes)
    windows = [window for label in range(classes) for window in _windows_on(photos.train, label)]
    # Unlabelled ground counts as one more class, or a few small polygons would seem to fit any grid.
    windows, classes = [np.minimum(window, classes) for window in windows], classes + 1
    for cell_px in _CELLS_PX:
        counts = np.zeros((classes, classes + 1), np.int64)
        for window in windows:
            shares = cover(torch.from_numpy(window)[None, None], classes, cell_px)[0].numpy()
            counts += confusion(window, trace_classes((255 * shares).astype(np.uint8), cell_px), classes)
        if np.nanmin(scores_by_class(counts)["iou"][:-1]) >= least_iou:
            break
    return cell_px


def rescale(photo: Photo, zoom: float) -> Photo:
    """Resample a photo as the runtime does."""
    if zoom == 1:
        return photo
    scaled = Scaled(photo[..., :3], zoom)
    labels = Image.fromarray(photo[..., 3]).resize(scaled.size, Image.Resampling.NEAREST)
    return np.dstack([scaled.cut(Region(0, 0, *scaled.size)), np.asarray(labels)])


def validation_pieces(photos: Sequence[Photo], zoom: float) -> list[tuple[Picture, NDArray[np.uint8]]]:
    """Return pictures and masks in working pixels, with sides that a network takes. Large sets are thinned evenly."""
    side = round(_PIECE_PX / zoom)
    pieces = [
        photo[top : top + side, left : left + side]
        for photo in photos
        for top in range(0, photo.shape[0], side)
        for left in range(0, photo.shape[1], side)
    ]
    pieces = [piece for piece in pieces if (piece[..., 3] != UNLABELLED).any()] or pieces
    pixels = sum(piece[..., 0].size for piece in pieces) * zoom**2
    kept = np.linspace(0, len(pieces) - 1, int(len(pieces) * min(1, _MOST_VALIDATION_PIXELS / pixels)))
    return [_padded(rescale(pieces[round(index)], zoom)) for index in kept]


def _padded(photo: Photo) -> tuple[Picture, NDArray[np.uint8]]:
    padding = [(0, round_up(side, CELL_PX) - side) for side in photo.shape[:2]]
    rgb = np.pad(photo[..., :3], [*padding, (0, 0)], "symmetric")
    return rgb, np.pad(photo[..., 3], padding, constant_values=UNLABELLED)


def _missing(photos: Sequence[Photo], classes: Sequence[str]) -> str:
    return ", ".join(name for label, name in enumerate(classes) if not any(label in photo[..., 3] for photo in photos))


def _windows_on(photos: Sequence[Photo], label: int) -> Iterator[NDArray[np.uint8]]:
    rng, side, found = np.random.default_rng(label), _OUTLINE_WINDOW_PX, 0
    for index in rng.permutation(len(photos)):
        labels = photos[index][..., 3]
        if found < _OUTLINE_WINDOWS and len(places := np.argwhere(labels[::4, ::4] == label)):
            top, left = np.maximum(0, 4 * places[rng.integers(len(places))] - side // 2)
            window = labels[top : top + side, left : left + side]
            found += 1
            yield np.pad(window, [(0, side - length) for length in window.shape], "edge")
