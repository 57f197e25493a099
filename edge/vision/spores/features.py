"""What the spore network reads: groups of numbers, of which a bundle names those that it was trained on."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy import ndimage

from edge.vision.model import Picture
from edge.vision.spores.measures import LUMA, Measures, inertia, measure_spore
from edge.vision.spores.outlines import Mask

Group = Literal["six", "shape", "texture", "patterns", "colour"]

FACE_PX = 96  # texture is read with every spore at one size, so that it follows the ornament and not the spore's size
BLURS_PX = (0.7, 1.4, 2.8, 5.6)
PATTERN_REACHES_PX = (1, 3)
_COMPASS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# Ojala's uniform patterns: the number of neighbours that are set if they form one arc, else 9.
_PATTERN_KINDS = np.where((np.roll(_BITS, 1, axis=1) != _BITS).sum(axis=1) <= 2, _BITS.sum(axis=1), 9).astype(int)


def describe(
    pixels: Picture, mask: Mask, groups: Sequence[Group], zoom: float = 1.0
) -> tuple[NDArray[np.float32], Measures]:
    """Return a spore's features at the training's scale, which is `zoom` times this, and its measures at this one."""
    measures = as_seen = measure_spore(pixels, mask)
    if zoom != 1:
        pixels, mask = _zoomed(pixels, mask, zoom)
        measures = measure_spore(pixels, mask)
    return np.concatenate(read_groups(pixels, mask, measures, groups)), as_seen


def read_groups(pixels: Picture, mask: Mask, measures: Measures, groups: Sequence[Group]) -> list[NDArray[np.float32]]:
    inner = _inner(mask)
    readers: dict[Group, Callable[[], ArrayLike]] = {
        "six": lambda: measures,
        "shape": lambda: _shape(measures),
        "texture": lambda: _texture(pixels @ LUMA, inner),
        "patterns": lambda: binary_patterns(np.rint(pixels @ LUMA), inner),
        "colour": lambda: _colour(pixels[inner]),
    }
    return [np.array(readers[group](), np.float32) for group in groups]


def binary_patterns(grey: NDArray[np.floating], mask: Mask) -> NDArray[np.float64]:
    """Return the share of each kind of local binary pattern (spot, edge, flat), which exposure does not change."""
    height, width = mask.shape
    shares = []
    for reach in PATTERN_REACHES_PX:
        around = np.pad(grey, reach, mode="edge")
        codes = np.zeros(mask.shape, np.uint8)
        for bit, (down, right) in enumerate(reach * (1 + np.array(_COMPASS))):
            codes |= (around[down : down + height, right : right + width] >= grey).astype(np.uint8) << bit
        shares.append(np.bincount(_PATTERN_KINDS[codes[mask]], minlength=10) / mask.sum())
    return np.concatenate(shares)


def _inner(mask: Mask) -> Mask:
    """Return the mask without its rim, where the slide or a touching spore shows."""
    inner = ndimage.minimum_filter(mask, 2 * (min(mask.shape) // 14) + 3, mode="constant")
    return inner if inner.any() else mask


def _zoomed(values: NDArray, mask: Mask, zoom: float) -> tuple[NDArray, Mask]:
    size = (max(8, round(mask.shape[1] * zoom)), max(8, round(mask.shape[0] * zoom)))
    # Lanczos, since a softer filter would pass for a smoother spore.
    picture, cover = (Image.fromarray(a).resize(size, Image.Resampling.LANCZOS) for a in (values, np.float32(mask)))
    return np.asarray(picture), np.asarray(cover) > 0.5


def _shape(measures: Measures) -> list[float]:
    """Elongation, roundness, and how well the spore fills the ellipse on its axes."""
    long_px, short_px, _, area_px2, perimeter_px, _ = measures
    return [short_px / long_px, 4 * np.pi * area_px2 / perimeter_px**2, 4 * area_px2 / (np.pi * long_px * short_px)]


def _colour(pixels: NDArray[np.uint8]) -> list[float]:
    """Mean and spread of brightness, and of two colour ratios that brightness does not change."""
    red, green, blue = np.log(pixels.T + np.float32(8))
    channels = np.stack([green, red - green, blue - green])
    return [*channels.mean(axis=1), *channels.std(axis=1)]


def _texture(grey: NDArray[np.float32], mask: Mask) -> list[float]:
    """For each fineness of ornament: its strength, whether it is spots or pits, and how patchy it is."""
    standard = np.where(mask, (grey - grey[mask].mean()) / (grey[mask].std() + 1), 0).astype(np.float32)
    face, inside = _zoomed(standard, mask, FACE_PX / max(mask.shape))
    core = _inner(inside)
    features = [np.log(inertia(face, core, step_px) + 1e-3) for step_px in (1, 2, 4, 8)]
    finer = face
    for blur_px in BLURS_PX:
        coarser = ndimage.gaussian_filter(face, blur_px)
        band, finer = finer - coarser, coarser
        strength = np.sqrt(np.mean(band[core] ** 2)) + 1e-3
        local = ndimage.uniform_filter(np.abs(band), FACE_PX // 8)[core]
        features += [np.log(strength), np.mean((band[core] / strength) ** 3), local.std() / strength]
    return features
