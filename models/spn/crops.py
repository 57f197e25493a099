"""Labelled pictures as a drone might see them: at any heading, nearer or farther, blurred and under other light."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.vision.kernel import kernel
from edge.vision.spn.features import Layout, Segments, segment
from edge.vision.spn.planes import CELL_PX, Bytes
from models.spn.network import Array

Frame = tuple[Bytes, Bytes]  # RGB and its mask

VIEW_PX = 288
ZOOM = 1.35  # either way
STRETCH = 1.1  # of each axis on its own, as by a tilted camera
BLUR_PX = 3.0  # of motion
SPLICED_SHARE = 0.35  # of views have a strip from another
EXPOSURE = 0.12  # these three are standard deviations of a logarithm
CAST = 0.02
GAMMA = 0.1
LABEL_PX = 4  # masks are read at every fourth pixel
SPOT_PX = 8


@dataclass(frozen=True, slots=True)
class Crop:
    rgb: Bytes
    segments: Segments
    truth: Array  # (superpixels, classes): how many of its cells each class covers


def labelled_view(rgb: Bytes, marks: Bytes, classes: int, layout: Layout) -> Crop:
    """Segment a picture and share out `marks`, its mask at every LABEL_PX, among the superpixels."""
    segments = segment(rgb, layout)
    each = CELL_PX // LABEL_PX
    voters = segments.voters.repeat(each, axis=0).repeat(each, axis=1)
    bins = voters * (classes + 1) + np.minimum(marks, classes)
    counts = np.bincount(bins.reshape(-1), minlength=(segments.sizes.size + 1) * (classes + 1))
    return Crop(rgb, segments, (counts.reshape(-1, classes + 1)[:-1, :-1] / each**2).astype(np.float32))


def plain_view(frame: Frame, classes: int, layout: Layout) -> Crop:
    """Return the frame as it is, less any part of a cell at its edges."""
    rgb, mask = frame
    height, width = (side // CELL_PX * CELL_PX for side in mask.shape)
    marks = mask[LABEL_PX // 2 : height : LABEL_PX, LABEL_PX // 2 : width : LABEL_PX]
    return labelled_view(rgb[:height, :width], marks, classes, layout)


class CropSampler:
    """Endless random square views. Each class is in the middle equally often, however rare it is."""

    def __init__(self, frames: Sequence[Frame], classes: int, layout: Layout, rng: np.random.Generator) -> None:
        self.frames, self.classes, self.layout, self.rng = frames, classes, layout, rng
        spots: list[list[Array]] = [[] for _ in range(classes)]
        for number, (_, mask) in enumerate(frames):
            coarse = mask[SPOT_PX // 2 :: SPOT_PX, SPOT_PX // 2 :: SPOT_PX]
            for label, found in enumerate(spots):
                places = np.argwhere(coarse == label) * SPOT_PX + SPOT_PX // 2
                found.append(np.insert(places, 0, number, axis=1).astype(np.int32))
        self.spots = [np.concatenate(found) for found in spots if any(map(len, found))]

    def draw(self, side_px: int) -> Crop:
        rgb, marks = self.picture(side_px)
        if self.rng.random() < SPLICED_SHARE:  # as at the edge of a cloud's shadow, or a seam of an orthomosaic
            part = int(self.rng.integers(1, len(marks) // 2))
            rows, columns = self.rng.permutation([part, len(marks)])
            strip = np.s_[: rows * LABEL_PX, : columns * LABEL_PX]
            other_rgb, other_marks = self.picture(side_px)
            rgb[strip], marks[:rows, :columns] = other_rgb[strip], other_marks[:rows, :columns]
        return labelled_view(rgb, marks, self.classes, self.layout)

    def picture(self, side_px: int) -> Frame:
        """Return a view's pixels, and its mask at every LABEL_PX."""
        rng = self.rng
        spots = self.spots[rng.integers(len(self.spots))]
        number, y, x = spots[rng.integers(len(spots))]
        rgb, mask = self.frames[number]
        middle = np.array([y, x]) + rng.uniform(-0.4, 0.4, 2) * side_px
        heading, smear = rng.uniform(0, 2 * np.pi, 2)
        turn = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])
        axes = turn * ZOOM ** rng.uniform(-1, 1) * STRETCH ** rng.uniform(-1, 1, 2)
        axes[:, 1] *= rng.choice((-1, 1))
        corner = middle - axes.sum(axis=1) * side_px / 2
        blur = np.array([np.cos(smear), np.sin(smear)]) * rng.uniform(0, BLUR_PX / 3)
        gains = np.exp(rng.normal(0, EXPOSURE) + rng.normal(0, CAST, (3, 1)))
        tones = np.minimum(255 * gains * np.linspace(0, 1, 511) ** np.exp(rng.normal(0, GAMMA)), 255)
        seen = np.empty((side_px, side_px, 3), np.uint8)
        marks = np.empty((-(-side_px // LABEL_PX),) * 2, np.uint8)
        _warp(rgb, mask, corner, axes, blur, tones.round().astype(np.uint8), seen, marks)
        return seen, marks


@kernel
def _warp(
    rgb: Bytes, mask: Bytes, corner: Array, axes: Array, blur: Array, tones: Bytes, seen: Bytes, marks: Bytes
) -> None:
    """seen[y, x] = tones[the sum of the two pixels at corner + axes @ (y, x) ± blur]; beyond its edges, rgb repeats."""
    height, width = mask.shape
    colours, labels = rgb.reshape(rgb.size), mask.reshape(mask.size)
    places = np.empty((2, seen.shape[1]), np.uint32)
    for y in range(len(seen)):
        for tap in range(2):
            down = corner[0] + axes[0, 0] * y + (2 * tap - 1) * blur[0]
            across = corner[1] + axes[1, 0] * y + (2 * tap - 1) * blur[1]
            down_step, across_step, line = axes[0, 1], axes[1, 1], places[tap]
            for x in range(len(line)):
                line[x] = _mirrored(down + down_step * x, height) * width + _mirrored(across + across_step * x, width)
        for x in range(seen.shape[1]):
            first, second = np.uint64(3 * places[0, x]), np.uint64(3 * places[1, x])
            for colour in range(3):
                at = np.uint64(colour)
                seen[y, x, colour] = tones[colour, colours[first + at] + colours[second + at]]
        if y % LABEL_PX == LABEL_PX // 2:
            for x in range(LABEL_PX // 2, seen.shape[1], LABEL_PX):
                marks[y // LABEL_PX, x // LABEL_PX] = labels[places[x // LABEL_PX % 2, x]]


@kernel
def _mirrored(position: float, size: int) -> int:
    return min(int(abs(position - 2 * size * np.floor(position / (2 * size) + 0.5))), size - 1)
