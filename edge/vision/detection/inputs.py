"""What a detector is shown of a picture: one tile of it, or all of it shrunk to fit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.vision.detection.boxes import Floats
from edge.vision.evidence import Region
from edge.vision.model import Picture
from edge.vision.tiling.scaling import Scaled
from edge.vision.tiling.tiles import round_up

PADDING = 114  # the grey that YOLO models are trained with
_BAND_ROWS = 32  # few enough to stay in the cache


class DetectorInput(NamedTuple):
    """A box in `pixels` lies at box * gain + shift in the picture."""

    pixels: Picture
    gain: Floats
    shift: Floats
    window: Floats  # the part of the picture that is shown


def tile_view(scaled: Scaled, window: Region, size: tuple[int, int]) -> DetectorInput:
    """Return a window of a (width, height) picture, of which `scaled` may hold a shrunken copy."""
    height, width, _ = scaled.rgb.shape
    gain = np.array([size[0] / width, size[1] / height] * 2) / scaled.zoom
    shown = np.minimum(window * gain, size * 2)
    return DetectorInput(scaled.cut(window, fill=PADDING), gain, shown[[0, 1, 0, 1]], shown)


def whole_view(rgb: Picture, width_px: int, height_px: int, align: int | None = None) -> DetectorInput:
    """Return a picture fitted into the middle of a tile. With `align`, the tile is cut down to a multiple of it."""
    height, width, _ = rgb.shape
    zoom = min(width_px / width, height_px / height)
    across, down = max(1, round(width * zoom)), max(1, round(height * zoom))
    if align:
        width_px, height_px = round_up(across, align), round_up(down, align)
    left, top = (width_px - across) // 2, (height_px - down) // 2
    pixels = resample(rgb, across, down)
    if (across, down) != (width_px, height_px):
        padding = ((top, height_px - down - top), (left, width_px - across - left), (0, 0))
        pixels = np.pad(pixels, padding, constant_values=PADDING)
    gain = np.array([width / across, height / down] * 2)
    return DetectorInput(pixels, gain, -gain * (left, top, left, top), np.array([0.0, 0.0, width, height]))


def as_batch(pixels: Picture, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return a graph's input: planes from 0 to 1, or the rows as they are for a graph rewritten to take bytes."""
    if dtype == np.uint8:
        return pixels.reshape(1, 1, len(pixels), -1)
    batch = pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")
    batch *= np.float32(1 / 255)
    return batch.astype(dtype, copy=False)


def resample(rgb: Picture, width: int, height: int) -> Picture:
    """Interpolate between the four nearest pixels, as YOLO training does. Pillow would smooth them first."""
    if rgb.shape[:2] == (height, width):
        return rgb
    if rgb.shape[:2] == (2 * height, 2 * width):
        return Scaled(rgb, 0.5).cut(Region(0, 0, width, height))  # the same four pixels, sooner
    above, below, lower_share = _neighbours(rgb.shape[0], height)
    before, after, later_share = _neighbours(rgb.shape[1], width)
    before, after = ((3 * columns[:, None] + np.arange(3)).ravel() for columns in (before, after))
    later_share = later_share.repeat(3)
    resampled = np.empty((height, width * 3), np.uint8)
    for top in range(0, height, _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        upper, lower = (
            _blend(rows.take(before, 1), rows.take(after, 1), later_share)
            for rows in (rgb[nearest[band]].reshape(-1, rgb.shape[1] * 3) for nearest in (above, below))
        )
        resampled[band] = _blend(upper, lower, lower_share[band, None]) + 0.5
    return resampled.reshape(height, width, 3)


def _neighbours(length: int, new_length: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    places = np.clip((np.arange(new_length) + 0.5) * (length / new_length) - 0.5, 0, length - 1)
    before = places.astype(np.intp)
    return before, np.minimum(before + 1, length - 1), (places - before).astype(np.float32)


def _blend(first: NDArray[Any], second: NDArray[Any], share: Floats) -> Floats:
    return first + np.subtract(second, first, dtype=np.float32) * share
