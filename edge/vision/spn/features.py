"""A picture into superpixels, and each superpixel into a row of numbers. Training runs this same code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from edge.vision.kernel import kernel
from edge.vision.spn.affine import Floats, aligned
from edge.vision.spn.lanes import LANES, load, root, spread, store
from edge.vision.spn.planes import CELL_PX, LEVELS, Bytes, lit_cells, reduce
from edge.vision.spn.superpixels import Labels, cielab, seed_grid, slic
from edge.vision.spn.words import add_words

SOFTENING = 0.01  # keeps the fourth root's slope finite where a word is absent
# Greenness counts most, so that superpixels follow plants rather than shadows.
PLANE_WEIGHTS = np.array([0.12, 1.0, 0.4], np.float32).reshape(3, 1, 1)


class Layout(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a picture is cut up and described."""

    step_cells: Annotated[int, Meta(ge=2, le=64)]  # between superpixels
    compactness: Annotated[float, Meta(gt=0, le=1000)]
    rounds: Annotated[int, Meta(ge=1, le=20)]  # of SLIC
    colours: Literal["planes", "cielab"]  # what SLIC clusters
    # A patch's side at each level, in that level's pixels.
    patch_sides: Annotated[tuple[Annotated[int, Meta(ge=1, le=12)], ...], Meta(min_length=1, max_length=LEVELS)]
    # Words are also averaged over the superpixels within each of these many steps.
    context_steps: Annotated[tuple[Annotated[int, Meta(ge=1, le=8)], ...], Meta(max_length=4)]

    @property
    def step_px(self) -> int:
        return self.step_cells * CELL_PX


@dataclass(frozen=True, slots=True)
class Segments:
    levels: list[Bytes]
    labels: Labels  # (rows, columns) of cells
    voters: Labels  # the same, but cells beside black go to one spare superpixel, which is dropped
    sizes: Floats  # (down, across, 1): the cells that count in each superpixel


def segment(rgb: Bytes, layout: Layout) -> Segments:
    """Cut a picture, whose sides are multiples of CELL_PX, into superpixels."""
    levels = reduce(rgb)
    colours = cielab(rgb) if layout.colours == "cielab" else levels[-1] * PLANE_WEIGHTS
    labels = slic(colours, layout.step_cells, layout.compactness, layout.rounds)
    down, across = seed_grid(labels.shape[0], labels.shape[1], layout.step_cells)
    lit = lit_cells(levels)
    voters = labels if lit.all() else np.where(lit, labels, np.int32(down * across))
    sizes = np.bincount(voters.reshape(-1), minlength=down * across + 1)[:-1]
    return Segments(levels, labels, voters, sizes.astype(np.float32).reshape(down, across, 1))


def describe(segments: Segments, layout: Layout, dictionaries: Sequence[Floats]) -> Floats:
    """Return (superpixels, 1 + contexts, words): the fourth root of each word's mean, inside and around.

    The root is near enough a logarithm that a linear projection can weigh one word against another.
    """
    down, across, _ = segments.sizes.shape
    sums = aligned(down * across + 1, sum(words.shape[1] for words in dictionaries))
    sums.fill(0)
    first = 0
    for planes, side, dictionary in zip(segments.levels, layout.patch_sides, dictionaries, strict=False):
        add_words(planes, side, dictionary, segments.voters, sums, first)
        first += dictionary.shape[1]
    features = aligned(down * across, 1 + len(layout.context_steps), first)
    for ring, steps in enumerate((0, *layout.context_steps)):
        shares = np.reciprocal(np.maximum(sum_around(segments.sizes, steps), 1))
        line = aligned((across + 2 * steps) * first)
        line.fill(0)
        _root_of_mean(sums[:-1].reshape(down, -1), steps, shares, line, features, ring)
    return features


def sum_around(grid: Floats, steps: int) -> Floats:
    """Return the sum over the square within `steps` of each place of grid (down, across, values)."""
    if not steps:
        return grid
    out = np.zeros_like(grid)
    down, across, values = grid.shape
    line = np.zeros((across + 2 * steps) * values, np.float32)
    _sum_around(grid.reshape(down, -1), steps, values, line, out.reshape(down, -1))
    return out


@kernel
def _sum_down(grid: Floats, y: int, steps: int, out: Floats) -> None:
    """Write the sum of the rows of grid (down, length) that are within `steps` of y."""
    down, length = grid.shape
    source = grid[max(y - steps, 0)]
    for at in range(length):
        out[at] = source[at]
    for other in range(max(y - steps, 0) + 1, min(y + steps + 1, down)):
        source = grid[other]
        for at in range(length):
            out[at] += source[at]


@kernel
def _sum_around(grid: Floats, steps: int, values: int, line: Floats, out: Floats) -> None:
    """grid, out (down, across * values); out and line start as zeros, and line is `steps` places longer at each end."""
    for y in range(len(grid)):
        _sum_down(grid, y, steps, line[steps * values :])
        for shift in range(2 * steps + 1):
            source, row = line[shift * values :], out[y]
            for at in range(len(row)):
                row[at] += source[at]


@kernel
def _root_of_mean(sums: Floats, steps: int, shares: Floats, line: Floats, features: Floats, ring: int) -> None:
    """Write features[:, ring]. sums and line are as for `_sum_around`; shares (down, across, 1) are one over sizes."""
    down, across, _ = shares.shape
    _, rings, words = features.shape
    for y in range(down):
        _sum_down(sums, y, steps, line[steps * words :])
        for x in range(across):
            index = y * across + x
            for word in range(0, words, LANES):
                total = load(line, x * words + word)
                for shift in range(1, 2 * steps + 1):
                    total = total + load(line, (x + shift) * words + word)
                mean = total * spread(shares, index) + SOFTENING
                store(features, (index * rings + ring) * words + word, root(root(mean)))
