"""Fits the guard to one field: what its plants look like, and how far its own ground strays from that."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from edge.bundle.archive import Bundle
from edge.camera.photos import read_photo
from edge.class_names import class_index
from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.exposure import BLACK
from edge.vision.guard.field import GRAPH, NEIGHBOURS, Floats, KnownField, distances
from edge.vision.guard.judge import GUARD_STEP_PX, plant_classes, zones_of
from edge.vision.guard.patches import MOST_PATCHES, Describer, Patch, PlantMap, choose_places, cut_patch
from edge.vision.model import Picture
from edge.vision.tiling.scaling import Scaled
from models.datasets.formats.folders import other_photos, read_class_set
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import MaskSample, read_mask_set
from models.datasets.splits import DataSet
from models.evaluation.dispatch import is_cut_out_set
from models.training.augment import smear

Item = TypeVar("Item")

PRETRAINED_FIELDS = "guard/fields.npy"  # in `plants`: (fields, pieces of ground, width)
MOST_PHOTOS, MOST_ZONES = 240, 400
_CELL_PX = 8
_OTHER_HEIGHTS = (0.75, 1.35)  # pictures this much smaller or larger are flown without resampling
_OTHER_LIGHTS = ((0.8, 1, 1.3), (1.3, 1, 0.75), (1.25, 1.25, 1.25))  # white balance cannot undo what they blow out
_SMEAR_PX = 8
_KEPT_SHARE, _MARGIN = 0.97, 1.25  # the limit lies this far beyond this share of the field's own ground
_SAME_FIELD = 0.8  # a pretrained field is the user's own if that is not clearly nearer to itself than to it
_RIDGE = 0.02


class Ground(NamedTuple):
    """The patches of one zone, in one view."""

    photo: int
    vectors: Floats


def fit_guard(bundle: Bundle, pretrained: Bundle, data: Path, zoom: float, others: Sequence[Path]) -> dict[str, bytes]:
    """Return the members that guard a weed bundle of any kind. `others` are folders of what is never to be sprayed."""
    manifest, describer = bundle.manifest, Describer(pretrained.member(GRAPH), pretrained.source)
    data_set = _labelled_photos(data, manifest.classes)
    weeds = [class_index(name, manifest.weeds) is not None for name in data_set.classes]
    samples = _thinned(sorted(data_set.train + data_set.val, key=lambda sample: sample.image.name), MOST_PHOTOS)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        ground = list(describe_field(describer, samples, zoom, plant_classes(data_set.classes, "mask").tolist(), weeds))
    if not ground:
        raise InputError(f"{data}: no photo has a labelled plant. Label the crop and the weeds.")
    given = [vector for folder in others for vector in _describe_others(describer, folder, zoom)]
    fields = pretrained.array(PRETRAINED_FIELDS, np.float32, (None, None, ground[0].vectors.shape[1]))
    return {GRAPH: pretrained.member(GRAPH), **known_field(ground, fields, given).pack()}


def describe_field(
    describer: Describer, samples: Sequence[MaskSample], zoom: float, plants: Sequence[bool], weeds: Sequence[bool]
) -> Iterator[Ground]:
    """Describe each zone as it is, blurred and turned, in other light, from another height, and by its weeds alone."""
    for photo, sample in enumerate(samples):
        rgb, labels = sample.read()
        grown, weedy = (np.isin(labels, np.flatnonzero(chosen)) for chosen in (plants, weeds))
        most, step = max(1, MOST_ZONES // len(samples)), max(1, round(GUARD_STEP_PX / zoom))
        # A scan tells the guard of single pixels, and a flight of whole cells.
        plain = _patches(rgb, grown[::step, ::step], zoom, most)
        higher = _patches(rgb, _cells(grown, zoom), zoom * _OTHER_HEIGHTS[photo % 2], most)
        only_weeds = [patches for patches in _patches(rgb, _cells(weedy, zoom), zoom, most) if len(patches) > 2]
        relit = [_relit(patches, _OTHER_LIGHTS[photo % len(_OTHER_LIGHTS)]) for patches in plain]
        for patches in (*plain, *map(_spoilt, plain), *relit, *higher, *only_weeds):
            yield Ground(photo, describer.describe(patches))


def known_field(ground: Sequence[Ground], fields: Floats, given: Sequence[Floats]) -> KnownField:
    means = np.array([piece.vectors.mean(0) for piece in ground])
    scatter = np.concatenate([piece.vectors - piece.vectors.mean(0) for piece in ground])
    centred = means - means.mean(0)
    spread = scatter.T @ scatter / len(scatter) / MOST_PATCHES + 0.1 * centred.T @ centred / len(means)
    spread += np.eye(len(spread)) * (_RIDGE * np.trace(spread) / len(spread) * (1 + 200 / len(means)) + 1e-7)
    whitening = np.linalg.cholesky(np.linalg.inv(spread)).astype(np.float32)
    own, barred = means @ whitening, _barred(np.array([piece.photo for piece in ground]))
    apart = [field for field in fields @ whitening if np.median(distances(own, own, field, barred)[:, 1]) < _SAME_FIELD]
    others = np.concatenate([own[:0], *apart, *(vector[None] @ whitening for vector in given)])
    limits = []
    for count in range(1, MOST_PATCHES + 1):
        points = np.array([piece.vectors[:count].mean(0) for piece in ground]) @ whitening
        limits.append(np.quantile(distances(points, own, others, barred), _KEPT_SHARE, axis=0))
    margin = _MARGIN * (1 + 2 / len(ground))  # a few pieces understate how far the next will stray
    return KnownField(whitening, own, others, (margin * np.maximum(limits, 1e-3)).astype(np.float32))


class _CutOut(NamedTuple):
    image: Path
    label: int

    def read(self) -> tuple[Picture, NDArray[np.uint8]]:
        rgb = read_photo(self.image)
        return rgb, np.where(rgb.max(2) > BLACK, self.label, UNLABELLED).astype(np.uint8)


def _labelled_photos(data: Path, classes: Sequence[str]) -> DataSet[Any]:
    """An SPN may also learn from cut-out segments, in a folder for each class."""
    if not is_cut_out_set(data):
        return read_mask_set(data, classes, fill_boxes=True)
    cut = read_class_set(data)
    train, val = ([_CutOut(sample.image, sample.label) for sample in split] for split in (cut.train, cut.val))
    return DataSet(data, cut.classes, train, val, [])


def _barred(photos: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return which pieces may not vouch for which: those of its own photo and the next ones, which may overlap it."""
    apart = np.abs(photos[:, None] - photos)
    for barred in (apart <= 2, apart == 0):
        if (~barred).sum(1).min() >= max(NEIGHBOURS, len(photos) // 3):
            return barred
    return np.eye(len(photos), dtype=np.bool_) & (len(photos) > NEIGHBOURS)


def _cells(pixels: NDArray[np.bool_], zoom: float) -> NDArray[np.bool_]:
    return np.asarray(Image.fromarray(pixels.view(np.uint8) * 255).reduce(max(1, round(_CELL_PX / zoom)))) > 12


def _patches(rgb: Picture, cells: NDArray[np.bool_], zoom: float, most: int) -> list[list[Patch]]:
    scaled = Scaled(rgb, zoom)
    whole = Region(0, 0, *scaled.size)
    zones = [zone for row in zones_of(PlantMap(whole, cells, whole)) for zone in row if zone.cells.any()]
    return [[cut_patch(scaled, zone, place) for place in choose_places(zone)] for zone in _thinned(zones, most)]


def _relit(patches: list[Patch], gains: Sequence[float]) -> list[Patch]:
    lit = (np.minimum(patch.rgb * np.array(gains), 255).astype(np.uint8) for patch in patches)
    return [Patch(rgb[::-1], patch.weights[::-1]) for rgb, patch in zip(lit, patches, strict=True)]


def _spoilt(patches: list[Patch]) -> list[Patch]:
    rgb = torch.from_numpy(np.stack([patch.rgb for patch in patches])).permute(0, 3, 1, 2).float()
    blurred = smear(rgb, _SMEAR_PX, share=1.0).permute(0, 2, 3, 1).round().byte().numpy()
    turns = int(torch.randint(1, 4, ()))
    return [
        Patch(np.rot90(each, turns), np.rot90(patch.weights, turns))
        for each, patch in zip(blurred, patches, strict=True)
    ]


def _describe_others(describer: Describer, folder: Path, zoom: float) -> Iterator[Floats]:
    """These have no labels, so what is green is taken, or all of a photo that has little green."""
    paths = _thinned(other_photos(folder), MOST_PHOTOS)
    for path in paths:
        rgb = read_photo(path)
        green = _cells((rgb[..., 1] > rgb[..., 0]) & (rgb[..., 1] > rgb[..., 2]), zoom)
        for patches in _patches(rgb, green | (green.mean() < 0.01), zoom, max(1, MOST_ZONES // len(paths))):
            yield describer.describe(patches).mean(0)


def _thinned(items: Sequence[Item], most: int) -> list[Item]:
    return [items[at * len(items) // min(most, len(items))] for at in range(min(most, len(items)))]
