"""Cutting a picture into overlapping tiles whose cores fit together without a seam."""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

from edge.files import MB
from edge.vision.evidence import Region

LONGEST_SIDE = 8192
MOST_TILE_PIXELS = 2**24
LEAST_FREE_PIXELS = 256 * 256
SHARED_GROWTH = 1.75  # of the pixels in work at once, when threads share a tile's picture; their parts overlap


@dataclass(frozen=True, slots=True)
class Tiling:
    """The tiles that an engine takes. Lengths are in working pixels, which are the picture's after rescaling."""

    shapes: tuple[tuple[int, int], ...]  # (height, width), multiples of `align`
    margin: int = 0  # context on each side of a core, whose own output is thrown away
    align: int = 1  # windows start on multiples of this, so that every tile has the same grid
    free: bool = False  # also takes any smaller multiple of `align`
    zoom: float = 1.0  # working pixels for each pixel of a picture at the bundle's ground scale
    bytes_per_pixel: float = 64  # the engine's peak working memory

    def fault(self) -> str | None:
        """Return why these tiles cannot be used, or None. A bundle may come from anyone."""
        if not (self.shapes and self.align >= 1 and self.margin >= 0 and 1 / 32 <= self.zoom <= 4):
            return "the tile alignment, margin or zoom is out of range"
        for height, width in self.shapes:
            if height % self.align or width % self.align or min(height, width) <= self.overlap:
                return f"a {width}x{height} tile is not a multiple of {self.align}, or is all margin"
            if max(height, width) > LONGEST_SIDE or height * width > MOST_TILE_PIXELS:
                return f"a {width}x{height} tile is too large"
        return None

    @property
    def overlap(self) -> int:
        return round_up(2 * self.margin, self.align)

    @property
    def largest_pixels(self) -> int:
        return max(height * width for height, width in self.shapes)

    @property
    def working_mb(self) -> float:
        return self.largest_pixels * self.bytes_per_pixel / MB

    def smaller(self) -> "Tiling | None":
        """Return the tiling that needs the next least memory, or None if this one needs the least."""
        *others, (height, width) = sorted(self.shapes, key=lambda shape: shape[0] * shape[1])
        if not self.free:
            return replace(self, shapes=tuple(others)) if others else None
        side = round_up(max(height, width) * 3 // 4, self.align)
        shape = (side, width) if height > width else (height, side)
        if side < 2 * self.overlap or shape == (height, width) or shape[0] * shape[1] < LEAST_FREE_PIXELS:
            return None
        return replace(self, shapes=(*others, shape))

    def shared_by(self, threads: int) -> "Tiling":
        """Return tiles small enough that a picture which filled one now gives each thread some."""
        tiling = self
        while threads * tiling.working_mb > SHARED_GROWTH * self.working_mb and (smaller := tiling.smaller()):
            tiling = smaller
        return tiling


class Tile(NamedTuple):
    window: Region  # what the engine is shown; it may reach past the picture's right and bottom edges
    core: Region  # the part of the window whose output counts


class _Span(NamedTuple):
    start: int
    stop: int
    core_start: int
    core_stop: int


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def plan_tiles(region: Region, size: tuple[int, int], tiling: Tiling) -> list[Tile]:
    """Return the tiles with the fewest pixels whose cores partition `region` of a (width, height) picture."""
    if region.right <= region.left or region.bottom <= region.top:
        return []
    plans = [
        (
            _spans(region.top, region.bottom, size[1], height, tiling),
            _spans(region.left, region.right, size[0], width, tiling),
        )
        for height, width in tiling.shapes
    ]
    rows, columns = min(plans, key=lambda plan: _length(plan[0]) * _length(plan[1]))
    return [
        Tile(Region(x.start, y.start, x.stop, y.stop), Region(x.core_start, y.core_start, x.core_stop, y.core_stop))
        for y, x in itertools.product(rows, columns)
    ]


def _length(spans: list[_Span]) -> int:
    return sum(span.stop - span.start for span in spans)


def _spans(start: int, stop: int, length: int, side: int, tiling: Tiling) -> list[_Span]:
    """Cover start..stop along one axis with evenly spaced windows of `side` pixels, or fewer if it is free."""
    align, margin, overlap = tiling.align, tiling.margin, tiling.overlap
    padded = round_up(length, align)
    low, high = max(0, (start - margin) // align * align), min(padded, round_up(stop + margin, align))
    if high - low <= side:
        if tiling.free:
            return [_Span(low, high, start, stop)]
        low = max(0, min(low, padded - side))  # real pixels are better context than padding
        return [_Span(low, low + side, start, stop)]
    gaps = -(-(high - low - side) // (side - overlap))
    if tiling.free:
        side = round_up(-(-(high - low + gaps * overlap) // (gaps + 1)), align)
    starts = [low + (high - low - side) // align * gap // gaps * align for gap in range(gaps + 1)]
    seams = [
        after + margin + (before + side - after - overlap) // (2 * align) * align
        for before, after in itertools.pairwise(starts)
    ]
    cores = itertools.pairwise([start, *seams, stop])
    return [_Span(first, first + side, *core) for first, core in zip(starts, cores, strict=True)]
