"""Trains the flying network on the label folder's masks."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from models.datasets.masks import read_mask_set
from models.datasets.splits import HELD_OUT_SHARE
from models.training.options import TrainOptions
from spotwing.teach.label_folder import LabelFolder
from spotwing.training import finish, train_bundle

# Weeds that the masks call crop cannot lower a threshold that is set on those masks, though the network doubts them.
# Against true masks of potatoes, 0.5 hit 89% of the weeds' area and this hits 96%.
HIGHEST_THRESHOLD = 0.1


def train_on(folder: LabelFolder, options: TrainOptions, out: Path) -> Bundle:
    data = read_mask_set(folder.path)
    samples = {sample.image: sample for sample in data.split("all")}
    masks = (samples[folder.picture_path(piece)].read()[1] for piece in folder.pieces)
    pixels = np.array([np.bincount(mask.ravel(), minlength=256)[: len(data.classes)] for mask in masks])
    if len(pixels) < 2:
        raise InputError(f"{folder.path}: has one usable picture, so none can be held out. Add more photos.")
    held = held_out(pixels)
    with tempfile.TemporaryDirectory(prefix="spotwing-") as scratch:
        split = Path(scratch, folder.path.name)
        for at, piece in enumerate(folder.pieces):
            for kind, path in (("images", folder.picture_path(piece)), ("masks", folder.mask_path(piece))):
                (target := split / ("val" if at in held else "train") / kind).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target / path.name)
        shutil.copyfile(folder.path / "classes.txt", split / "classes.txt")
        return finish(train_bundle("segmenter", split, options), split, out, highest=HIGHEST_THRESHOLD)


def held_out(pixels: NDArray[np.integer]) -> range:
    """Return the run of neighbouring pictures that has nearest to its share of every class, and never all of one.

    `pixels` is (pictures, classes).
    """
    count = max(1, round(HELD_OUT_SHARE * len(pixels)))
    runs = np.lib.stride_tricks.sliding_window_view(pixels, count, axis=0).sum(axis=2)
    shares = runs / np.maximum(pixels.sum(axis=0), 1)
    misfit = np.abs(shares - HELD_OUT_SHARE).sum(axis=1) + (shares == 0).sum(axis=1) + 100 * (shares == 1).sum(axis=1)
    return range(start := int(misfit.argmin()), start + count)
