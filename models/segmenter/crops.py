"""Training crops at any heading and a range of scales, with rare classes favoured and plants pasted between crops."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.datasets.formats.legend import UNLABELLED

_LARGEST_SCALE = 1.4
_SQUARE_SHARE = 0.3  # of the crops keep the photo's own pixels: resampled ones are all softer than a real frame
_ANCHOR_STEP_PX = 4
_ANYWHERE_SHARE = 0.4  # of the crops; the others lie on a class chosen evenly, however rare it is


class Crops:
    """Draws from photos shaped (height, width, 4): RGB and the class. `zoom` enlarges them."""

    def __init__(
        self, photos: Sequence[NDArray[np.uint8]], classes: int, side_px: int, zoom: float, device: torch.device
    ) -> None:
        self.side_px, self.classes, self.device = side_px, classes, device
        self._span_px = side_px / zoom
        reach_px = math.ceil(self._span_px * _LARGEST_SCALE * math.sqrt(2))
        self._window = np.minimum(reach_px, np.median([photo.shape[:2] for photo in photos], axis=0)).astype(int)
        self._photos = [torch.from_numpy(_at_least(photo, self._window)).to(device) for photo in photos]
        self._anchors, counts = _anchors(photos, classes)
        self.shares = torch.tensor(counts / counts.sum(), dtype=torch.float32, device=device)
        self.ground = int(counts.argmax())
        self._things = [label for label in range(classes) if label != self.ground and counts[label]] or [self.ground]
        ticks = (torch.arange(side_px, device=device) + 0.5) / side_px - 0.5
        self._x, self._y = ticks.view(1, 1, -1, 1), ticks.view(1, -1, 1, 1)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Return pictures (count, 3, side, side) from 0 to 255 and their classes (count, 1, side, side)."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        windows, centres = zip(*(self._window_somewhere(rng) for _ in range(count)), strict=True)
        source = torch.stack(windows).permute(0, 3, 1, 2).float()
        across, down = (torch.from_numpy(axis).to(self.device, non_blocking=True) for axis in self._axes(rng, count))
        centre = torch.from_numpy(np.float32(centres)).to(self.device, non_blocking=True).view(count, 1, 1, 2)
        grid = (centre + self._x * across) + self._y * down
        rgb = functional.grid_sample(source[:, :3], grid, "bilinear", "reflection", align_corners=False)
        return rgb, functional.grid_sample(source[:, 3:], grid, "nearest", "reflection", align_corners=False)

    def paste(self, rgb: Tensor, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
        """Lay some classes of each crop over the next. The crop is pasted too, or a cut edge would mean a weed."""
        odds = (share * (1 - 2 * self.shares).clamp(min=0.1)).index_fill(0, self.shares.argmax()[None], 0)
        chosen = functional.pad(torch.rand(len(rgb), self.classes, device=self.device) < odds, (0, 256 - self.classes))
        moved = chosen.gather(1, labels.flatten(1).long()).view(labels.shape).roll(1, 0)
        return torch.where(moved, rgb.roll(1, 0), rgb), torch.where(moved, labels.roll(1, 0), labels)

    def _window_somewhere(self, rng: np.random.Generator) -> tuple[Tensor, NDArray[np.float64]]:
        """Return a window of a photo, and the crop's centre in it as x and y from -1 to 1."""
        if rng.random() < _ANYWHERE_SHARE:
            anchors = self._anchors[self.classes]
        else:
            anchors = self._anchors[self._things[rng.integers(len(self._things))]]
        index, *centre = anchors[rng.integers(len(anchors))]
        photo = self._photos[index]
        size = np.array(photo.shape[:2])
        inset = np.minimum(self._span_px / 3, size / 2)
        centre = np.clip(centre + rng.uniform(-0.3, 0.3, 2) * self._span_px, inset, size - inset).round()
        top, left = corner = np.clip(centre - self._window / 2, 0, size - self._window).astype(int)
        window = photo[top : top + self._window[0], left : left + self._window[1]]
        return window, (2 * (centre - corner) / self._window - 1)[::-1]

    def _axes(self, rng: np.random.Generator, count: int) -> list[NDArray[np.float32]]:
        """Return each crop's two sides as vectors in the window, each shaped (count, 1, 1, 2)."""
        turn = np.exp(1j * rng.uniform(0, 2 * np.pi, count)) * _LARGEST_SCALE ** rng.triangular(-1, 0, 1, count)
        tilt = np.exp(rng.uniform(-0.15, 0.15, count)) * rng.choice([1j, -1j], count)
        square = rng.random(count) < _SQUARE_SHARE
        turn, tilt = np.where(square, 1j ** rng.integers(4, size=count), turn), np.where(square, tilt / abs(tilt), tilt)
        sides = [np.stack([side.real, side.imag], 1) for side in (turn, turn * tilt)]
        return [(2 * self._span_px * side / self._window[::-1]).astype(np.float32)[:, None, None] for side in sides]


def cover(labels: Tensor, classes: int, stride: int) -> Tensor:
    """Return each class's share of each cell, (batch, classes, rows, columns). Unlabelled pixels count for none."""
    indices = torch.arange(classes, device=labels.device).view(1, -1, 1, 1)
    return functional.avg_pool2d((labels == indices).float(), stride)


def _at_least(photo: NDArray[np.uint8], size: NDArray[np.int64]) -> NDArray[np.uint8]:
    rows, columns = np.maximum(0, size - photo.shape[:2])
    return np.pad(photo, ((0, rows), (0, columns), (0, 0)), mode="symmetric") if rows or columns else photo


def _anchors(photos: Sequence[NDArray[np.uint8]], classes: int) -> tuple[list[NDArray[np.int64]], NDArray[np.int64]]:
    """Return rows of photo, y and x for each class and lastly for any class, and how common each class is."""
    rng = np.random.default_rng(0)
    found: list[list[NDArray[np.int64]]] = [[] for _ in range(classes + 1)]
    counts = np.zeros(classes, np.int64)
    for index, photo in enumerate(photos):
        labels = photo[::_ANCHOR_STEP_PX, ::_ANCHOR_STEP_PX, 3]
        counts += np.bincount(labels.ravel(), minlength=classes)[:classes]
        for label, rows in enumerate(found):
            places = np.argwhere(labels == label if label < classes else labels != UNLABELLED) * _ANCHOR_STEP_PX
            # By the root of the area, so that one large patch does not crowd out the photos with seedlings.
            places = places[rng.integers(max(1, len(places)), size=math.ceil(math.sqrt(len(places))))]
            rows.append(np.insert(places, 0, index, axis=1))
    return [np.concatenate(rows) for rows in found], counts
