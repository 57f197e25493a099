"""Polygons as runs of cells along rows. Time and memory follow the outlines, not the area."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.ground.grid import Indices
from edge.ground.pose import Points

ROW = 1 << 32  # a cell's key is its row times this, plus its column


class Crossings(NamedTuple):
    """Where outlines cross the middle of a row, from west to east and row after row."""

    keys: Indices  # of the first cell whose centre lies east of the crossing
    steps: NDArray[np.int8]  # 1 into an anticlockwise outline, -1 out of it
    edges: NDArray[np.int32]


def crossings(starts: Points, ends: Points, cell_m: float) -> Crossings:
    northwards = ends.real > starts.real
    # Neighbours walk their shared edge in opposite directions, and must agree on its cells.
    south, north = np.where(northwards, starts, ends) / cell_m, np.where(northwards, ends, starts) / cell_m
    first = np.ceil(south.real - 0.5).astype(np.int64)
    counts = np.ceil(north.real - 0.5).astype(np.int64) - first
    edges = np.repeat(np.arange(len(starts), dtype=np.int32), counts)
    rows = counted_on(first, counts)
    slopes = (north.imag - south.imag) / np.where(counts, north.real - south.real, 1.0)
    east = south.imag[edges] + (rows + 0.5 - south.real[edges]) * slopes[edges]
    keys = rows * ROW + np.ceil(east - 0.5).astype(np.int64)
    order = np.argsort(keys, kind="stable")
    edges = edges[order]
    return Crossings(keys[order], np.where(northwards, -1, 1).astype(np.int8)[edges], edges)


def counted_on(firsts: Indices, counts: Indices) -> Indices:
    """Return first, first + 1, … for each count, end to end."""
    return np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
