"""From a coarse grid of class scores to a class for every pixel.

The result is that of interpolating the scores bilinearly, but only the few blocks that an outline crosses are computed.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


def best_class(scores: NDArray[Any]) -> Bytes:
    """Return the first best of (classes, rows, columns). np.argmax is ten times slower along so short an axis."""
    best, labels = scores[0], np.zeros(scores.shape[1:], np.uint8)
    for label in range(1, len(scores)):
        np.maximum(labels, (scores[label] > best).view(np.uint8) * np.uint8(label), out=labels)
        best = np.maximum(best, scores[label])
    return labels


def enlarge(cells: Bytes, factor: int) -> Bytes:
    """Repeat each cell over `factor` by `factor` pixels."""
    if factor in (1, 2, 4, 8):  # one multiplication copies a byte across a word
        word = np.dtype(f"u{factor}")
        wide = (cells.astype(word, order="C") * word.type(int.from_bytes(b"\1" * factor, "little"))).view(np.uint8)
    else:
        wide = cells.repeat(factor, axis=1)
    return wide.repeat(factor, axis=0)


def trace_classes(scores: Bytes, factor: int) -> Bytes:
    """Return the best class of each pixel, where a cell of `scores` (classes, rows, columns) is `factor` pixels wide.

    Blocks lie between the centres of four cells. Where three classes meet in one, two of them share it.
    """
    if factor == 1:
        return best_class(scores)
    _, rows, columns = scores.shape
    scores = _with_border(scores)
    labels = best_class(scores)
    pixels = enlarge(labels[:-1, :-1], factor)
    first = labels[:-1, :-1]
    crossed = np.flatnonzero((first != labels[:-1, 1:]) | (first != labels[1:, :-1]) | (first != labels[1:, 1:]))
    if len(crossed):
        row, column = np.divmod(crossed, columns + 1)
        lines = _block_lines(scores, labels, crossed + row, factor)
        place = (row * factor + np.arange(factor)[:, None]) * (columns + 1) + column
        pixels.view(lines.dtype).reshape(-1)[place] = lines
    start = factor - factor // 2
    return pixels[start : start + rows * factor, start : start + columns * factor]


def _with_border(scores: Bytes) -> Bytes:
    """Repeat the outermost cells, as np.pad would at several times the cost."""
    classes, rows, columns = scores.shape
    bordered = np.empty((classes, rows + 2, columns + 2), np.uint8)
    bordered[:, 1:-1, 1:-1] = scores
    bordered[:, 1:-1, 0], bordered[:, 1:-1, -1] = scores[:, :, 0], scores[:, :, -1]
    bordered[:, 0], bordered[:, -1] = bordered[:, 1], bordered[:, -2]
    return bordered


def _block_lines(scores: Bytes, labels: Bytes, cells: NDArray[np.intp], factor: int) -> NDArray[np.generic]:
    """Return (factor, blocks) lines of pixels, one element each, for the blocks right of and below `cells`."""
    corners = cells + np.array([0, 1, labels.shape[1], labels.shape[1] + 1])[:, None]
    own, right, below, opposite = labels.take(corners)
    rival = np.where(opposite != own, opposite, np.where(right != own, right, below))
    lead = scores.take(corners + rival.astype(np.intp) * labels.size).astype(np.float32)
    lead -= scores.take(corners + own.astype(np.intp) * labels.size)
    # The rival's lead is linear along a line, so a line is one step, whose place picks a ready-made pattern.
    down, patterns = _steps(factor)
    start = lead[0] + (lead[2] - lead[0]) * down
    slope = lead[1] + (lead[3] - lead[1]) * down - start + np.float32(1e-3)
    crossing = np.float32(1 - down[0, 0] * factor) - start * np.float32(factor) / slope
    step = crossing.clip(0, factor).astype(np.uint8) + (slope > 0).view(np.uint8) * np.uint8(factor + 1)
    lines = patterns.take(step)
    pixels = lines.view(np.uint8)
    pixels &= (own ^ rival).repeat(factor)
    pixels ^= own.repeat(factor)
    return lines


@cache
def _steps(factor: int) -> tuple[NDArray[np.float32], NDArray[np.generic]]:
    """Return how far down a block each line lies, and the patterns that are 255 before, then after, each step."""
    down = (np.arange(factor, dtype=np.float32)[:, None] + factor // 2 + 0.5) / factor - 0.5
    before = np.arange(factor) < np.arange(factor + 1)[:, None]
    patterns = np.concatenate([before, ~before]).astype(np.uint8) * np.uint8(255)
    return down.astype(np.float32), patterns.view(f"u{factor}" if factor in (2, 4, 8) else f"V{factor}").ravel()
