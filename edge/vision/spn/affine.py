"""The one matrix product, for encoding patches and projecting features, without BLAS."""

import numpy as np
from numpy.typing import NDArray

from edge.vision.kernel import kernel
from edge.vision.spn.lanes import LANES, WIDEST, load, spread, store

Floats = NDArray[np.float32]

BLOCK = 4  # rows computed together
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
            a = b = c = d = load(weights, inputs * outputs + first)
            for index in range(inputs):
                weight = load(weights, index * outputs + first)
                at = row * stride + offsets[index]
                a = a + weight * spread(source, at)
                b = b + weight * spread(source, at + stride)
                c = c + weight * spread(source, at + 2 * stride)
                d = d + weight * spread(source, at + 3 * stride)
            at = row * outputs + first
            store(out, at, max(floor, a))
            store(out, at + outputs, max(floor, b))
            store(out, at + 2 * outputs, max(floor, c))
            store(out, at + 3 * outputs, max(floor, d))


def project(rows: Floats, weights: Floats, floor: np.float32 = NO_FLOOR) -> Floats:
    """Return max(floor, rows @ weights[:-1] + weights[-1]), for any shapes."""
    count, inputs = rows.shape
    outputs = weights.shape[1]
    rows, weights = padded(rows, 0, BLOCK if count < BLOCK else 1), padded(weights, 1, WIDEST)
    out = np.empty((len(rows), weights.shape[1]), np.float32)
    affine(rows.reshape(-1), inputs, np.arange(inputs, dtype=np.int64), weights, floor, out)
    return out[:count, :outputs]


def padded(array: Floats, axis: int, multiple: int) -> Floats:
    """Return a contiguous matrix whose `axis` is filled with zeros up to a multiple."""
    missing = -array.shape[axis] % multiple
    if not missing:
        return np.ascontiguousarray(array)
    larger = np.zeros((array.shape[0] + missing * (axis == 0), array.shape[1] + missing * (axis == 1)), np.float32)
    larger[: array.shape[0], : array.shape[1]] = array
    return larger
