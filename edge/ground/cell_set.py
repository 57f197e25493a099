"""Sets of ground cells, kept as runs along rows, so that time and memory follow their outlines and not their area."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from edge.ground.grid import BLOCK, SHIFT, Grid, Indices
from edge.ground.pose import Floats, Points
from edge.ground.zones.scanlines import ROW, counted_on, crossings

POLYGONS_AT_ONCE = 4000
RUNS_AT_ONCE = 50_000

Set = TypeVar("Set", bound="Intervals")


def keys_of(rows: Indices, columns: Indices) -> Indices:
    """Return numbers that order cells row after row, from west to east."""
    return rows.astype(np.int64) * ROW + columns


def rows_and_columns(keys: Indices) -> tuple[Indices, Indices]:
    rows = (keys + ROW // 2) // ROW
    return rows, keys - rows * ROW


class Intervals:
    """A set of whole numbers. Run n goes from `starts[n]` up to `ends[n]`; runs are in order and never touch."""

    def __init__(self, starts: Indices | None = None, ends: Indices | None = None) -> None:
        """The runs given may overlap and come in any order."""
        if starts is None or ends is None:
            starts = ends = np.zeros(0, np.int64)
        full = ends > starts
        starts, ends = np.sort(starts[full], kind="stable"), np.sort(ends[full], kind="stable")
        apart = np.ones(len(starts) + 1, np.bool_)
        apart[1:-1] = starts[1:] > ends[:-1]
        self.starts, self.ends = starts[apart[:-1]], ends[apart[1:]]

    @classmethod
    def union(cls: type[Set], sets: Iterable[Set]) -> Set:
        members = [member for member in sets if member] or [cls()]
        if len(members) == 1:
            return members[0]
        return cls(np.concatenate([each.starts for each in members]), np.concatenate([each.ends for each in members]))

    def __bool__(self) -> bool:
        return bool(self.starts.size)

    def __or__(self: Set, other: Set) -> Set:
        return self.union([self, other])

    def __and__(self: Set, other: Set) -> Set:
        return self._within(other.starts, other.ends)

    def __sub__(self: Set, other: Set) -> Set:
        limits = np.iinfo(np.int64)
        return self._within(np.r_[limits.min, other.ends], np.r_[other.starts, limits.max]) if other else self

    @property
    def count(self) -> int:
        return int((self.ends - self.starts).sum())

    def run_of(self, keys: Indices) -> Indices:
        """Return the run that holds each key, or -1."""
        runs = np.searchsorted(self.starts, keys, "right") - 1
        return np.where(keys < self.ends[runs], runs, -1) if self else runs

    def holds(self, keys: Indices) -> NDArray[np.bool_]:
        return self.run_of(keys) >= 0

    def _within(self: Set, starts: Indices, ends: Indices) -> Set:
        own, other = _overlaps(self.starts, self.ends, starts, ends)
        common = type(self)()
        common.starts, common.ends = (
            np.maximum(self.starts[own], starts[other]),
            np.minimum(self.ends[own], ends[other]),
        )
        return common


class CellSet(Intervals):
    """The numbers are cells' keys."""

    @classmethod
    def of_cells(cls, keys: Indices) -> "CellSet":
        return cls(keys, keys + 1)

    @classmethod
    def of_polygons(cls, corners: Points, cell_m: float) -> "CellSet":
        """Return the cells whose centres lie in any of the polygons (polygons, corners)."""
        parts = []
        for first in range(0, len(corners), POLYGONS_AT_ONCE):
            own = corners[first : first + POLYGONS_AT_ONCE]
            following = np.roll(own, -1, axis=1)
            clockwise = ((own - own[:, :1]).conj() * (following - own[:, :1])).imag.sum(axis=1, keepdims=True) > 0
            starts, ends = np.where(clockwise, following, own), np.where(clockwise, own, following)
            parts.append(cls._inside(starts.ravel(), ends.ravel(), cell_m))
        return cls.union(parts)

    @classmethod
    def of_shape(cls, shape: BaseGeometry | None, cell_m: float) -> "CellSet":
        """The shape is in metres, x east and y north."""
        rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shapely.normalize(shape))))
        xy, ring = shapely.get_coordinates(rings, return_index=True)
        points, edges = xy[:, 1] + 1j * xy[:, 0], np.flatnonzero(ring[1:] == ring[:-1])
        return cls._inside(points[edges], points[edges + 1], cell_m)

    @classmethod
    def _inside(cls, starts: Points, ends: Points, cell_m: float) -> "CellSet":
        keys, steps, _ = crossings(starts, ends, cell_m)
        inside = np.flatnonzero(steps.cumsum() != 0)
        return cls(keys[inside], keys[inside + 1])

    def keys(self) -> Indices:
        return counted_on(self.starts, self.ends - self.starts)

    def parts(self) -> Iterator["CellSet"]:
        """Yield the set in pieces small enough to list their cells."""
        for first in range(0, len(self.starts), RUNS_AT_ONCE):
            yield CellSet(self.starts[first : first + RUNS_AT_ONCE], self.ends[first : first + RUNS_AT_ONCE])

    def grown(self) -> "CellSet":
        """Return these cells and their eight neighbours."""
        return CellSet.union(CellSet(self.starts + step - 1, self.ends + step + 1) for step in (-ROW, 0, ROW))

    def patches(self) -> Indices:
        """Return the number of each run's patch, from 0. Cells that share a side or a corner are in one patch."""
        own, above = _overlaps(self.starts + (ROW - 1), self.ends + (ROW + 1), self.starts, self.ends)
        labels = np.arange(len(self.starts))
        while (labels[own] != labels[above]).any():
            np.minimum.at(labels, np.maximum(labels[own], labels[above]), np.minimum(labels[own], labels[above]))
            while (labels[labels] != labels).any():
                labels = labels[labels]
        return np.unique(labels, return_inverse=True)[1]

    def patch_middles(self, patches: Indices) -> tuple[Floats, Points]:
        """Return each patch's number of cells, and its middle as row + 1j * column."""
        (rows, columns), lengths = rows_and_columns(self.starts), self.ends - self.starts
        counts, north, east = (np.bincount(patches, lengths * each) for each in (1, rows + 0.5, columns + lengths / 2))
        return counts.astype(float), np.asarray(north + 1j * east, complex) / counts

    def paint(self, grid: Grid, bits: int) -> None:
        """Add the bits to each of these cells."""
        for part in self.parts():
            rows, first = rows_and_columns(part.starts)
            end = first + (part.ends - part.starts)
            counts = ((end - 1) >> SHIFT) - (first >> SHIFT) + 1
            block_columns = counted_on(first >> SHIFT, counts)
            rows, first, end = (np.repeat(values, counts) for values in (rows, first, end))
            low, high = (np.clip(edge - (block_columns << SHIFT), 0, BLOCK) for edge in (first, end))
            keys, block = np.unique(keys_of(rows >> SHIFT, block_columns), return_inverse=True)
            # Runs do not overlap, so the sum of their masks along a block's row is their union.
            masks = np.bincount(block * BLOCK + rows % BLOCK, (1 << high) - (1 << low), len(keys) * BLOCK)
            cells = np.unpackbits(masks.astype("<u4").view(np.uint8), bitorder="little").reshape(-1, BLOCK, BLOCK)
            places = list(zip(*(axis.tolist() for axis in rows_and_columns(keys)), strict=True))
            blocks = grid.stack(places)
            grid.put(places, blocks | cells * blocks.dtype.type(bits))


def _overlaps(starts: Indices, ends: Indices, other_starts: Indices, other_ends: Indices) -> tuple[Indices, Indices]:
    """Return each pair of a run and one of the others, which are in order, that share a key."""
    first = np.searchsorted(other_ends, starts, "right")
    counts = np.searchsorted(other_starts, ends) - first
    return np.repeat(np.arange(len(starts)), counts), counted_on(first, counts)
