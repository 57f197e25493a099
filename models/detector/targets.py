"""A batch's labelled boxes as one flat list, so that a crowded picture costs nothing for the others."""

from typing import NamedTuple

import torch
from torch import Tensor


class BoxTargets(NamedTuple):
    pictures: Tensor  # (boxes,): which picture of the batch
    labels: Tensor  # (boxes,)
    xyxy: Tensor  # (boxes, 4), pixels


def corners(centres: Tensor, sides: Tensor) -> Tensor:
    return torch.cat([centres - sides / 2, centres + sides / 2], -1)


def centres_and_sides(xyxy: Tensor) -> tuple[Tensor, Tensor]:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2, xyxy[..., 2:] - xyxy[..., :2]


def area(xyxy: Tensor) -> Tensor:
    sides = (xyxy[..., 2:] - xyxy[..., :2]).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def clip(xyxy: Tensor, window: Tensor) -> Tensor:
    return torch.cat([xyxy[..., :2].maximum(window[..., :2]), xyxy[..., 2:].minimum(window[..., 2:])], -1)


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Return intersection over union with gradients, broadcasting over all but the last axis."""
    shared = area(clip(first, second))
    return shared / (area(first) + area(second) - shared + 1e-6)
