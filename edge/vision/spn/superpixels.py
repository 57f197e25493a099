"""SLIC (Achanta and others 2012) on the grid of cells.

One seed starts in each square of `step` cells, and a cell chooses among the nine seeds around it. So superpixels
keep their places on a grid, which gives each its neighbours for free. They are not forced to be connected.
"""

import numpy as np
from numpy.typing import NDArray

from edge.vision.kernel import kernel
from edge.vision.spn.affine import Floats
from edge.vision.spn.planes import CELL_PX, Bytes

Labels = NDArray[np.int32]

FAR = 1e9  # where the seeds beyond the picture's edge lie
_RGB_TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2127, 0.7152, 0.0721], [0.0178, 0.1095, 0.8727]], np.float32)


def seed_grid(rows: int, columns: int, step: int) -> tuple[int, int]:
    return -(-rows // step), -(-columns // step)


def slic(colours: Floats, step: int, compactness: float, rounds: int) -> Labels:
    """Return each cell's superpixel, numbered along the rows of the seed grid. colours: (3, rows, columns)."""
    _, rows, columns = colours.shape
    down, across = seed_grid(rows, columns, step)
    labels = np.add.outer(
        np.arange(rows, dtype=np.int32) // step * across, np.arange(columns, dtype=np.int32) // step
    ).astype(np.int32)
    seeds = np.zeros((down * across, 5), np.float32)
    for _ in range(rounds):
        _move_seeds(colours, labels, np.zeros((len(seeds), 6), np.float32), seeds)
        grid = np.full((5, down + 2, across + 2), FAR, np.float32)
        grid[:, 1:-1, 1:-1] = seeds.T.reshape(5, down, across)
        nearest = np.empty(columns, np.float32)
        _assign(colours, grid.repeat(step, axis=2), step, np.float32((compactness / step) ** 2), nearest, labels)
        labels += (np.arange(columns, dtype=np.int32) // step)[None]
    return labels


def cielab(rgb: Bytes) -> Floats:
    """Return (3, rows, columns): each cell's mean colour in CIELAB under D65, the space that the paper clusters in."""
    height, width, _ = rgb.shape
    strips = rgb.reshape(-1, CELL_PX, width, 3).sum(axis=1, dtype=np.uint16)
    means = strips.reshape(height // CELL_PX, -1, CELL_PX, 3).sum(axis=2) / np.float32(255 * CELL_PX**2)
    linear = np.where(means > 0.04045, ((means + 0.055) / 1.055) ** 2.4, means / 12.92)
    xyz = np.einsum("ij,yxj->iyx", _RGB_TO_XYZ, linear)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)]).astype(np.float32, order="C")


@kernel
def _move_seeds(colours: Floats, labels: Labels, sums: Floats, seeds: Floats) -> None:
    """Put each seed (n, 5: colour, y, x) at the mean of its cells; one with none stays. sums (n, 6): zeros."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = np.uint32(labels[y, x])
            sums[label, 0] += colours[0, y, x]
            sums[label, 1] += colours[1, y, x]
            sums[label, 2] += colours[2, y, x]
            sums[label, 3] += np.float32(y)
            sums[label, 4] += np.float32(x)
            sums[label, 5] += np.float32(1)
    for seed in range(len(seeds)):
        if sums[seed, 5] > 0:
            for part in range(5):
                seeds[seed, part] = sums[seed, part] / sums[seed, 5]


@kernel
def _assign(colours: Floats, seeds: Floats, step: int, weight: np.float32, nearest: Floats, labels: Labels) -> None:
    """Label each cell with its nearest seed's number, less the cell's own column of the seed grid.

    seeds (5, down + 2, (across + 2) * step) repeats each seed under its cells, so that a row is one vector loop.
    """
    across = seeds.shape[2] // step - 2
    for y in range(labels.shape[0]):
        first, second, third, chosen = colours[0, y], colours[1, y], colours[2, y], labels[y]
        for x in range(len(nearest)):
            nearest[x] = np.inf
        for candidate in range(9):
            row, column = y // step + candidate // 3, candidate % 3
            label = np.int32((row - 1) * across + column - 1)
            shift = np.uint64(column * step)
            for x in range(len(nearest)):
                at = np.uint64(x) + shift
                a, b, c = first[x] - seeds[0, row, at], second[x] - seeds[1, row, at], third[x] - seeds[2, row, at]
                down, right = np.float32(y) - seeds[3, row, at], np.float32(np.int32(x)) - seeds[4, row, at]
                distance = a * a + b * b + c * c + weight * (down * down + right * right)
                best, held = nearest[x], chosen[x]
                chosen[x] = label if distance < best else held
                nearest[x] = min(distance, best)
