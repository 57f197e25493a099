"""The one matrix product, for encoding patches and projecting features, without BLAS."""

import math

import numpy as np
from numpy.typing import NDArray

from edge.vision.kernel import kernel
from edge.vision.spn.lanes import LANES, WIDEST, load, spread, store
from edge.vision.tiling.tiles import round_up

Floats = NDArray[np.float32]

BLOCK = 6  # rows computed together: the most whose sums stay in the registers of AVX2 and NEON
CACHE_LINE_BYTES = 64
NO_FLOOR = np.float32(-np.inf)


@kernel
def affine(
    source: Floats, stride: int, offsets: NDArray[np.int64], weights: Floats, floor: np.float32, out: Floats
) -> None:
    """out[n] = max(floor, source[n * stride + offsets] @ weights[:-1] + weights[-1]).

    source is flat; offsets (inputs,); weights (inputs + 1, outputs); out (rows, outputs), with at least BLOCK rows
    and a multiple of WIDEST outputs.
    """
    rows, outputs = out.shape
    inputs = len(offsets)
    for start in range(0, rows, BLOCK):
        row = min(start, rows - BLOCK)  # the last block overlaps the one before
        for first in range(0, outputs, LANES):
            a = b = c = d = e = f = load(weights, inputs * outputs + first)
            for index in range(inputs):
                weight = load(weights, index * outputs + first)
                at = row * stride + offsets[index]
                a = a + weight * spread(source, at)
                b = b + weight * spread(source, at + stride)
                c = c + weight * spread(source, at + 2 * stride)
                d = d + weight * spread(source, at + 3 * stride)
                e = e + weight * spread(source, at + 4 * stride)
                f = f + weight * spread(source, at + 5 * stride)
            at = row * outputs + first
            store(out, at, max(floor, a))
            store(out, at + outputs, max(floor, b))
            store(out, at + 2 * outputs, max(floor, c))
            store(out, at + 3 * outputs, max(floor, d))
            store(out, at + 4 * outputs, max(floor, e))
            store(out, at + 5 * outputs, max(floor, f))


def project(rows: Floats, weights: Floats, floor: np.float32 = NO_FLOOR) -> Floats:
    """Return max(floor, rows @ weights[:-1] + weights[-1]), for any shapes."""
    count, inputs = rows.shape
    outputs = weights.shape[1]
    if count < BLOCK:
        rows = padded(rows, BLOCK, inputs)
    if outputs % WIDEST:
        weights = padded(weights, inputs + 1, round_up(outputs, WIDEST))
    out = aligned(len(rows), weights.shape[1])
    affine(rows.ravel(), inputs, np.arange(inputs, dtype=np.int64), np.ascontiguousarray(weights), floor, out)
    return out[:count, :outputs]


def aligned(*shape: int) -> Floats:
    """Return an empty array that starts on a cache line, so that no vector is split over two."""
    room = np.empty(4 * math.prod(shape) + CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, np.float32, room, -room.ctypes.data % CACHE_LINE_BYTES)


def padded(matrix: Floats, rows: int, columns: int) -> Floats:
    """Return an aligned copy, filled with zeros up to this size."""
    larger = aligned(rows, columns)
    larger.fill(0)
    larger[: matrix.shape[0], : matrix.shape[1]] = matrix
    return larger
