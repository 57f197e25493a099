"""Scored boxes as arrays, and how much they overlap. A box is left, top, right, bottom."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

_LEADERS = 32  # boxes compared with the rest in one step, to spread the cost of calling NumPy


class Outline(NamedTuple):
    """An object's mask: the part of `box` where the interpolated logits are positive."""

    logits: Floats  # (rows, columns), spanning `extent`
    extent: Floats
    box: Floats


@dataclass(frozen=True, slots=True)
class Detections:
    xyxy: Floats  # (boxes, 4)
    scores: Floats
    labels: Indices
    outlines: list[list[Outline]] | None = None  # from a segmenting model; several for an object joined from pieces

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Indices) -> "Detections":
        outlines = None if self.outlines is None else [self.outlines[row] for row in rows]
        return Detections(self.xyxy[rows], self.scores[rows], self.labels[rows], outlines)

    def placed(self, gain: Floats, shift: Floats, window: Floats) -> "Detections":
        """Return those that still have an area once stretched, shifted and cut to a window."""
        xyxy = clip(self.xyxy * gain + shift, window)
        outlines = self.outlines and [
            [Outline(piece.logits, piece.extent * gain + shift, box) for piece in pieces]
            for pieces, box in zip(self.outlines, xyxy, strict=True)
        ]
        return Detections(xyxy, self.scores, self.labels, outlines).take(np.flatnonzero(area(xyxy) > 0))


def concatenate(parts: Sequence[Detections]) -> Detections:
    outlines = None if parts[0].outlines is None else [pieces for part in parts for pieces in part.outlines or ()]
    return Detections(
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.labels for part in parts]),
        outlines,
    )


def area(xyxy: Floats) -> Floats:
    return np.maximum(xyxy[..., 2] - xyxy[..., 0], 0) * np.maximum(xyxy[..., 3] - xyxy[..., 1], 0)


def clip(xyxy: Floats, window: Floats) -> Floats:
    """Return the part of each box inside a window. Where they do not meet, its area is 0."""
    return np.concatenate([np.maximum(xyxy[..., :2], window[..., :2]), np.minimum(xyxy[..., 2:], window[..., 2:])], -1)


def iou(first: Floats, second: Floats) -> Floats:
    """Return intersection over union, broadcasting over all but the last axis."""
    # Column by column, since NumPy is several times slower over a last axis of two.
    across = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    down = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    shared = np.maximum(across, 0) * np.maximum(down, 0)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


def suppress(xyxy: Floats, labels: Indices, overlap: float, most: int) -> Indices:
    """Return the rows, of boxes sorted best first, that overlap no better one of their class by more than `overlap`."""
    kept: list[int] = []
    rows = np.arange(len(xyxy))
    while len(rows) and len(kept) < most:
        leaders, alive = rows[:_LEADERS], np.ones(len(rows), np.bool_)
        spared = (iou(xyxy[leaders, None], xyxy[rows]) <= overlap) | (labels[leaders, None] != labels[rows])
        for place, leader in enumerate(leaders.tolist()):
            if alive[place]:
                kept.append(leader)
                alive &= spared[place]
        rows = rows[_LEADERS:][alive[_LEADERS:]]
    return np.array(kept[:most], np.intp)


def vote(xyxy: Floats, scores: Floats, labels: Indices, kept: Indices, overlap: float) -> Floats:
    """Return each kept box as the mean, weighted by score, of itself and those that it would suppress."""
    weights = scores * ((iou(xyxy[kept, None], xyxy) > overlap) & (labels[kept, None] == labels))
    weights[np.arange(len(kept)), kept] = scores[kept] + 1e-9
    return np.einsum("kn,nc->kc", weights, xyxy) / weights.sum(1, keepdims=True)
