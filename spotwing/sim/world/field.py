"""Labelled frames laid out as a field.

The frames stand side by side in one long ribbon, which is wrapped like a line of text to the field's width. So each
pixel lies in the field exactly once, unless the field is longer and the ribbon starts again. Around the field lies its
`surround`, such as bare soil, or else more of the ribbon; neither is scored.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError

UNSCORED = 255
TALLEST_BAND_PX = 1024
MOST_PIXELS = 1_000_000_000


@dataclass(frozen=True)
class LabelledField:
    """Its near end is centred on `north_m`, `east_m`, and it stretches along `heading_rad`."""

    ribbon: NDArray[np.uint8]  # (band height, length, 4): red, green, blue and the class
    classes: Sequence[str]
    gsd_m: float
    width_px: int
    advance_px: int  # along the ribbon from one band of the field to the next
    heading_rad: float = 0.0
    north_m: float = 0.0
    east_m: float = 0.0
    given_length_px: int | None = None  # None takes the ribbon once
    surround: NDArray[np.uint8] | None = None  # a square like `ribbon`, repeated all round

    @property
    def length_px(self) -> int:
        return self.given_length_px or self.ribbon.shape[0] * math.ceil(self.ribbon.shape[1] / self.advance_px)

    @property
    def length_m(self) -> float:
        return self.length_px * self.gsd_m

    def to_pixels(self, north_m: Any, east_m: Any) -> tuple[Any, Any]:
        """Return rows, from the far end, and columns, from the left edge."""
        north, east = (north_m - self.north_m) / self.gsd_m, (east_m - self.east_m) / self.gsd_m
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return self.length_px - (north * cos + east * sin), self.width_px / 2 + east * cos - north * sin

    def to_metres(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        along, across = (self.length_px - rows) * self.gsd_m, (columns - self.width_px / 2) * self.gsd_m
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return self.north_m + along * cos - across * sin, self.east_m + along * sin + across * cos

    def corners(self) -> NDArray[np.complex128]:
        """Return north + 1j * east of the far left, far right, near right and near left."""
        rows, columns = np.array([0, 0, 1, 1]) * self.length_px, np.array([0, 1, 1, 0]) * self.width_px
        north_m, east_m = self.to_metres(rows, columns)
        return north_m + 1j * east_m

    def centres(self, step_px: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the rows and the columns of the middle pixels of the field's squares."""
        return np.arange(step_px // 2, self.length_px, step_px), np.arange(step_px // 2, self.width_px, step_px)

    def sampled(self, step_px: int) -> NDArray[np.uint8]:
        """Return the middle pixel of each square of the field: (rows, columns, 4)."""
        rows, columns = self.centres(step_px)
        bands = np.split(rows, np.flatnonzero(np.diff(rows // len(self.ribbon))) + 1)
        return np.concatenate([self.in_band(band, columns) for band in bands])

    def in_band(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> NDArray[np.uint8]:
        """Return (rows, columns, 4) of the field, for rows that lie in one band."""
        height, length, _ = self.ribbon.shape
        along = rows[0] // height * self.advance_px + columns
        packed = np.ascontiguousarray(self.ribbon).view(np.uint32)[..., 0][np.ix_(rows % height, along % length)]
        pixels = np.ascontiguousarray(packed)[..., None].view(np.uint8)
        if self.given_length_px is None:
            pixels[:, along >= length, 3] = UNSCORED
        return pixels


def ribbon_of(frames: Iterable[tuple[NDArray[np.uint8], NDArray[np.uint8]]], source: str) -> NDArray[np.uint8]:
    """Join pictures and their masks. Tall ones are cut into bands, and a short band is filled with its mirror image."""
    bands: list[NDArray[np.uint8]] = []
    pixels = 0
    for rgb, mask in frames:
        pixels += mask.size
        if pixels > MOST_PIXELS:
            raise InputError(f"{source}: more than {MOST_PIXELS // 10**6} megapixels to fly over. Use fewer frames.")
        height = bands[0].shape[0] if bands else math.ceil(len(mask) / math.ceil(len(mask) / TALLEST_BAND_PX))
        filled = np.empty((len(mask) + -len(mask) % height, mask.shape[1], 4), np.uint8)
        for channel, plane in enumerate((*np.moveaxis(rgb, 2, 0), mask)):
            filled[: len(mask), :, channel] = plane
        filled[len(mask) :] = filled[np.pad(np.arange(len(mask)), (0, -len(mask) % height), "symmetric")[len(mask) :]]
        filled[len(mask) :, :, 3] = UNSCORED
        bands += np.split(filled, len(filled) // height)
    if not bands:
        raise InputError(f"{source}: no labelled frames to fly over.")
    return np.concatenate(bands, axis=1)
