"""Pretrains the weed network on several fields, to tell plant from soil anywhere and, roughly, crop from weed."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import MaskSample, read_mask_set
from models.segmenter.crops import Crops
from models.segmenter.photos import Photo, rescale
from models.training.loop import Schedule, TrainingResult, best_device
from models.weeds.batches import any_field_batch
from models.weeds.fitting import fit_network
from models.weeds.network import WeedNetwork

CROPS = {"cpu": (192, 16), "cuda": (256, 64)}  # side and count
_RATE, _SEEDLING_WEIGHT = 3e-3, 3.0


def read_fields(fields: Mapping[Path, Sequence[float]]) -> list[Photo]:
    """Return each field's training split at each of its zooms. A field's classes are soil, the crop, then weeds."""
    with ThreadPoolExecutor() as pool:
        parts = [pool.map(partial(_copies, zooms), read_mask_set(folder).train) for folder, zooms in fields.items()]
        return [photo for part in parts for copies in part for photo in copies]


def pretrain(network: WeedNetwork, photos: Sequence[Photo], schedule: Schedule) -> TrainingResult:
    device = best_device()
    side_px, count = CROPS[device.type]
    next_batch = partial(any_field_batch, Crops(photos, 3, side_px, 1.0, device), count)
    return fit_network(network, next_batch, schedule, _RATE, _SEEDLING_WEIGHT)


def _copies(zooms: Sequence[float], sample: MaskSample) -> list[Photo]:
    rgb, labels = sample.read()
    labels = np.where(labels == UNLABELLED, labels, np.minimum(labels, 2))
    photo = np.dstack([rgb, labels])
    photo[_green_soil(photo), 3] = UNLABELLED
    return [rescale(photo, zoom) for zoom in zooms]


def _green_soil(photo: Photo) -> np.ndarray:
    """Return the soil that is plainly green. Every data set leaves its smallest plants out, and they are no soil."""
    is_soil = photo[..., 3] == 0
    red, green, blue = (ndimage.uniform_filter(photo[..., band].astype(np.float32), 3) for band in range(3))
    greenness = np.log((green + 12) / (red + 12))
    usual = np.median(greenness[::4, ::4][is_soil[::4, ::4]]) if is_soil[::4, ::4].any() else 0.0
    plain = (greenness > max(usual + 0.1, 0.02)) & (green > 1.1 * blue + 6)
    apart = ndimage.minimum_filter(is_soil, 9)  # the soil beside an outline teaches where the outline lies
    return apart & ndimage.maximum_filter(plain & apart, 5)
