"""Follows a few small patches of ground from one frame to a later one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.ground.alignment.matching import match
from edge.ground.pose import Floats, Points
from edge.ground.projection import View

SIDE = 48  # samples
SAMPLES_PER_HEIGHT = 480  # so a patch is a tenth of the height wide, and is found if telemetry is 3% of it off
# As shares of the picture. They stay high in it, since a JPEG camera decodes only as far down as it is read.
COLUMNS, ROWS = (grid.ravel() for grid in np.meshgrid([0.2, 0.5, 0.8], [0.14, 0.55]))
FLATTEST = 2.5  # grey levels between neighbouring samples: less is plain concrete, still water or noise

Box = tuple[int, int, int, int]
Reader = Callable[[Sequence[Box]], NDArray[np.uint8]]  # gives the whole RGB frame, right inside these boxes


class Patches(NamedTuple):
    pixels: Points  # of their middles, as column + 1j * row
    step: complex  # on the ground, from one column of samples to the next
    grey: NDArray[np.uint8]  # (patches, SIDE, SIDE)


class Tracks(NamedTuple):
    first: Points  # pixels of the same ground in the two frames
    second: Points
    textured: int  # how many patches could have been found


def take_patches(view: View, read: Reader) -> Patches:
    lens = view.lens
    columns, rows = COLUMNS * lens.width_px, ROWS * lens.height_px
    step = 1j * view.pose.heading * view.height_m / min(SAMPLES_PER_HEIGHT, lens.focal_px)
    shown, grey = resampled(view, view.to_ground(columns, rows), step, read)
    return Patches((columns + 1j * rows)[shown], step, grey)


def follow(patches: Patches, earlier: View, view: View, read: Reader) -> Tracks:
    """Look for the patches where the two views put them. Those that have left the picture do not count."""
    places = earlier.to_ground(patches.pixels.real, patches.pixels.imag)
    shown, grey = resampled(view, places, patches.step, read)
    textured = _is_textured(patches.grey[shown]) & _is_textured(grey)
    if not textured.any():
        return Tracks(places[:0], places[:0], 0)
    shifts, _, sure = match(patches.grey[shown][textured], grey[textured])
    found = places[shown][textured] + patches.step * (shifts.imag + 1j * shifts.real)
    columns, rows = view.to_pixels(found[sure])
    return Tracks(patches.pixels[shown][textured][sure], columns + 1j * rows, int(textured.sum()))


def resampled(view: View, places: Points, step: complex, read: Reader) -> tuple[NDArray[np.bool_], NDArray[np.uint8]]:
    """Return which places show whole, and their patches as seen from straight above."""
    columns, rows = view.to_pixels(places[:, None] + step * np.array([0, 1, 1j]))
    middles = np.column_stack([columns[:, 0], rows[:, 0]])
    steps = np.stack([columns[:, 1:], rows[:, 1:]], axis=1) - middles[..., None]  # (patches, pixel axis, sample axis)
    reach = (SIDE / 2 + 1) * np.abs(steps).sum(axis=2)
    shown = ((middles >= reach) & (middles + reach <= (view.lens.width_px, view.lens.height_px))).all(axis=1)
    boxes = np.hstack([middles - reach, middles + reach])[shown].astype(int).tolist()
    rgb = read(boxes) if boxes else None
    grey = [_patch(rgb, *each) for each in zip(boxes, middles[shown], steps[shown], strict=True) if rgb is not None]
    return shown, np.array(grey, np.uint8).reshape(-1, SIDE, SIDE)


def _patch(rgb: NDArray[np.uint8], box: Box, middle: Floats, steps: Floats) -> NDArray[np.uint8]:
    left, top, right, bottom = box
    step_px = max(int(np.hypot(*steps).min()), 1)
    skip = max(step_px // 3, 1)  # nine pixels to a sample are enough to average
    small = Image.fromarray(np.ascontiguousarray(rgb[top:bottom:skip, left:right:skip, 1])).reduce(step_px // skip)
    corner = middle - (left, top) + (skip - 1) / 2 - SIDE / 2 * steps.sum(axis=1)
    affine = np.column_stack([steps, corner]) / (step_px // skip * skip)
    return np.asarray(
        small.transform((SIDE, SIDE), Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling.BILINEAR)
    )


def _is_textured(grey: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.abs(np.diff(grey[:, ::4].astype(np.int16))).mean(axis=(1, 2)) >= FLATTEST
