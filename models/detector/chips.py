"""Labelled photos cut into squares of one size, seen as the runtime will see them."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.camera.photos import photo_size, read_photo
from edge.vision.detection.boxes import Floats, area, clip
from edge.vision.detection.inputs import DetectorInput, tile_view, whole_view
from edge.vision.detection.settings import DetectorSettings
from edge.vision.evidence import Region
from edge.vision.model import Picture
from edge.vision.tiling.scaling import Scaled
from edge.vision.tiling.tiles import plan_tiles
from models.datasets.labels import ShapeSample
from models.detector.conditions import shrunken_mosaic
from models.evaluation.average_precision import Truth

LEAST_VISIBLE = 0.2  # of a box's area: a smaller piece is not asked for
SMALL_BOX_PX = 24  # what a small box should measure in the network's input


@dataclass(frozen=True, slots=True)
class Chips:
    pixels: NDArray[np.uint8]  # (chips, side, side, 3), in a scratch file, since a data set can outgrow the memory
    truths: list[Truth]  # slivers are marked as ignored


def as_input(pixels: NDArray[np.uint8]) -> torch.Tensor:
    return torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2).contiguous() / 255


def small_side(xyxy: Floats) -> float:
    """Return the side of a square that a tenth of the boxes are smaller than."""
    return float(np.percentile(np.sqrt(area(xyxy)), 10))


def choose_zoom(samples: Sequence[ShapeSample], side_px: int) -> float:
    """Return the scale at which a typical photo fills one tile, or a finer one if its small boxes would be lost."""
    sizes = [photo_size(sample.image) for sample in samples]
    boxes = np.concatenate([Truth.of(sample.shapes(*size)).xyxy for sample, size in zip(samples, sizes, strict=True)])
    zoom = max(side_px / np.median(np.max(sizes, 1)), SMALL_BOX_PX / small_side(boxes))
    return float(np.clip(zoom, 1 / 32, 1))


def cut_chips(
    samples: Sequence[ShapeSample], settings: DetectorSettings, detail: float = 1.0, distant: bool = False
) -> Chips:
    """Cut photos into chips with `detail` times the pixels along each side that the network takes.

    `distant` adds mosaics of shrunken chips, as far as leaves a typical box large enough to see.
    """
    side_px = round(settings.width_px * detail)
    settings = replace(settings, width_px=side_px, height_px=side_px, zoom=settings.zoom * detail)
    truths = []
    with tempfile.TemporaryFile() as file:
        for sample in samples:
            rgb = read_photo(sample.image)
            truth = Truth.of(sample.shapes(rgb.shape[1], rgb.shape[0]))
            for view in views_of(rgb, settings):
                file.write(view.pixels.tobytes())
                truths.append(_in_view(truth, view))
        file.flush()
        near = Chips(np.memmap(file, np.uint8, "r", shape=(len(truths), side_px, side_px, 3)), truths.copy())
        file.seek(0, os.SEEK_END)
        for pixels, truth in _distant(near) if distant else ():
            file.write(pixels.tobytes())
            truths.append(truth)
        file.flush()
        return Chips(np.memmap(file, np.uint8, "r+", shape=(len(truths), side_px, side_px, 3)), truths)


def _distant(chips: Chips) -> Iterator[tuple[Picture, Truth]]:
    rng, count = np.random.default_rng(0), len(chips.truths)
    typical_px = np.median(np.sqrt(area(np.concatenate([truth.xyxy for truth in chips.truths]))))
    for across in (across for across in (2, 4) if typical_px / across >= SMALL_BOX_PX):
        for _ in range(4 * count // (3 * across**2)):  # so that each distance has about as many boxes
            chosen = rng.integers(count, size=across**2)
            yield shrunken_mosaic([chips.pixels[at] for at in chosen], [chips.truths[at] for at in chosen])


def views_of(rgb: Picture, settings: DetectorSettings) -> Iterator[DetectorInput]:
    """Yield a photo as the network sees it: fitted whole, or in tiles."""
    height, width, _ = rgb.shape
    if max(height, width) <= settings.fit_px:
        yield whole_view(rgb, settings.width_px, settings.height_px)
        return
    scaled = Scaled(rgb, settings.zoom)
    for tile in plan_tiles(Region(0, 0, *scaled.size), scaled.size, settings.tiling()):
        yield tile_view(scaled, tile.window, (width, height))


def _in_view(truth: Truth, view: DetectorInput) -> Truth:
    shown = clip(truth.xyxy, view.window)
    # A piece of an object that is larger than a chip counts by the share of the chip that it fills.
    visible = area(shown) / np.minimum(area(truth.xyxy), area(view.window))
    moved = Truth(
        (shown - view.shift) / view.gain, truth.labels, truth.crowd, truth.ignored | (visible < LEAST_VISIBLE)
    )
    return moved.where(visible > 0)
