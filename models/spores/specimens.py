"""The spores in a data set's pictures. Every spore in a picture has the class of the picture's folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.files import natural_order
from edge.vision.model import Picture
from edge.vision.spores.features import Group, read_groups
from edge.vision.spores.measures import measure_spore
from edge.vision.spores.outlines import Mask, SporeOutline, find_spores
from models.datasets.formats.folders import ClassSample
from models.datasets.splits import DataSet

SIZING_PICTURES = 40  # of each class, at most


@dataclass(frozen=True, slots=True)
class Specimens:
    features: dict[Group, NDArray[np.float32]]  # each (spores, views, numbers); the first view is the spore as it is
    labels: NDArray[np.int64]
    typical_px: float  # the median width of the smallest class
    widest_px: float
    empty: list[Path]  # pictures that hold no whole spore

    def table(self, groups: tuple[Group, ...]) -> NDArray[np.float32]:
        return np.concatenate([self.features[group] for group in groups], axis=2)


def collect_specimens(data: DataSet[ClassSample], groups: tuple[Group, ...], dents: int = 0) -> Specimens:
    """Outline twice: once to learn the spores' size, then as a scan will, with debris judged by that size.

    Each spore is also described `dents` more times, as if split from a neighbour, which picked specimens seldom are.
    """
    random = np.random.default_rng(0)
    # Nothing here is stopped early or tuned on a validation split, so none is held back unless the folder names one.
    samples = data.train if "val" in data.given else sorted(data.train + data.val, key=lambda s: natural_order(s.image))
    by_class = ([sample.image for sample in samples if sample.label == label] for label in range(len(data.classes)))
    typical_px = min(filter(None, map(_typical_width_px, by_class)), default=0.0)
    rows, labels, empty, widest_px = [], [], [], typical_px
    for sample in samples:
        rgb = read_photo(sample.image)
        spores = [spore for spore in find_spores(rgb, typical_px) if not spore.cut]
        if not spores:
            empty.append(sample.image)
        for spore in spores:
            views = [(spore.pixels(rgb), spore.mask), *(_dented(spore, rgb, random) for _ in range(dents))]
            by_view = [read_groups(*view, measure_spore(*view), groups) for view in views]
            rows.append(list(zip(*by_view, strict=True)))
            labels.append(sample.label)
            widest_px = max(widest_px, spore.diameter_px)
    for label, name in enumerate(data.classes):
        if label not in labels:
            raise InputError(
                f"{data.folder}: no whole spore was found in the training pictures of {name}. "
                "Spores must stand out from an even slide, with some slide in each corner of the picture."
            )
    features = {group: np.stack(column) for group, column in zip(groups, zip(*rows, strict=True), strict=True)}
    return Specimens(features, np.array(labels), typical_px, widest_px, empty)


def _dented(spore: SporeOutline, rgb: Picture, random: np.random.Generator) -> tuple[Picture, Mask]:
    """Return the spore with one side flattened by up to a tenth of its width."""
    heading = random.uniform(0, 2 * np.pi)
    rows, columns = np.indices(spore.mask.shape)
    along = rows * np.sin(heading) + columns * np.cos(heading)
    mask = spore.mask & (along < along[spore.mask].max() - random.uniform(0.03, 0.1) * spore.diameter_px)
    (box,) = ndimage.find_objects(mask.astype(np.uint8))
    return spore.pixels(rgb)[box], mask[box]


def _typical_width_px(pictures: list[Path]) -> float | None:
    """Return the median by area, so that a picture of nothing but specks does not outvote the spores."""
    spread_out = pictures[:: len(pictures) // SIZING_PICTURES + 1]
    widths_px = np.sort([spore.diameter_px for path in spread_out for spore in find_spores(read_photo(path))])
    areas = np.cumsum(widths_px**2)
    return float(widths_px[np.searchsorted(areas, areas[-1] / 2)]) if len(areas) else None
