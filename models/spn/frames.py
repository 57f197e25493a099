"""A data set, with masks or a folder per class, as pictures and masks in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.vision.spn.planes import CELL_PX
from models.datasets.formats.folders import ClassSample, is_class_set, read_class_set
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import MaskSample, read_mask_set
from models.spn.crops import Frame

MOST_PIXELS = 250_000_000  # of training pictures: 1 GB with their masks
LEAST_SIDE_PX = 256
MOST_CLASSES = 32


@dataclass(frozen=True, slots=True)
class Frames:
    folder: Path
    classes: tuple[str, ...]
    train: list[Frame]
    val: list[Frame]
    cut_outs: bool  # each picture is one segment


def read_frames(folder: Path, rng: np.random.Generator) -> Frames:
    cut_outs = is_class_set(folder)
    data = read_class_set(folder) if cut_outs else read_mask_set(folder)
    if not 2 <= len(data.classes) <= MOST_CLASSES:
        raise InputError(f"{folder}: has {len(data.classes)} classes, and an SPN takes 2 to {MOST_CLASSES}.")
    if not (data.train and data.val):
        raise InputError(f"{folder}: too few pictures to train on some and validate on others. Label more.")
    train, val = _read(data.train, MOST_PIXELS, rng), _read(data.val, MOST_PIXELS // 5, rng)
    return Frames(folder, data.classes, train, val, cut_outs)


def _read(samples: Sequence[ClassSample | MaskSample], most_pixels: int, rng: np.random.Generator) -> list[Frame]:
    """Read every picture, or as large a part of each as the limit allows, or as many as it allows."""
    every = -(-len(samples) * LEAST_SIDE_PX**2 // most_pixels) or 1
    frames = []
    for sample in samples[::every]:
        if isinstance(sample, ClassSample):
            rgb = read_photo(sample.image)
            mask = np.full(rgb.shape[:2], sample.label, np.uint8)
        else:
            rgb, mask = sample.read()
        if min(mask.shape) < CELL_PX:
            raise InputError(f"{sample.image}: under {CELL_PX} pixels on a side, so it has no patches. Remove it.")
        if mask.size > (share := most_pixels * every // len(samples)):
            window = _around_rarest_class(mask, int(share**0.5), rng)
            rgb, mask = rgb[window], mask[window]
        frames.append((rgb.copy(), mask.copy()))
    return frames


def _around_rarest_class(mask: np.ndarray, side: int, rng: np.random.Generator) -> tuple[slice, ...]:
    coarse = mask[::CELL_PX, ::CELL_PX]
    labels, counts = np.unique(coarse, return_counts=True)
    middle = (
        rng.choice(np.argwhere(coarse == labels[np.where(labels == UNLABELLED, np.inf, counts).argmin()])) * CELL_PX
    )
    corner = (middle - side // 2).clip(0, np.maximum(np.subtract(mask.shape, side), 0))
    return tuple(slice(start, start + side) for start in corner)
