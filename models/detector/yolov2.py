"""The citrus paper's detector: YOLOv2 on Darknet-19, with anchors from K-means and a sum-of-squares loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.vision.detection import boxes
from edge.vision.detection.boxes import Floats
from models.detector.targets import BoxTargets, centres_and_sides, corners, iou

ANCHORS = 5
STRIDE = 32
COORDINATE_WEIGHT = 5.0
NO_OBJECT_WEIGHT = 0.5
# Widths of each stage's convolutions, whose kernels alternate between 3×3 and 1×1. A max-pool parts the stages.
DARKNET_19 = ((32,), (64,), (128, 64, 128), (256, 128, 256), (512, 256, 512, 256, 512), (1024, 512, 1024, 512, 1024))


def cluster_anchors(sides: Floats, rounds: int = 100) -> Floats:
    """Return five widths and heights, by K-means with 1 - IoU as the distance, started from quantiles of area."""
    shapes = np.concatenate([np.zeros_like(sides), sides], 1)
    by_area = shapes[np.argsort(boxes.area(shapes))]
    anchors = by_area[((np.arange(ANCHORS) + 0.5) / ANCHORS * len(shapes)).astype(int)]
    for _ in range(rounds):
        nearest = boxes.iou(shapes[:, None], anchors).argmax(1)
        for anchor in np.unique(nearest):
            anchors[anchor] = shapes[nearest == anchor].mean(0)
    return anchors[:, 2:]


class Yolov2(nn.Module):
    """Takes RGB from 0 to 1 and answers in the v5 layout: at 416 px, 13×13×5 candidates of 5 + classes."""

    def __init__(self, class_count: int, anchors_px: Floats) -> None:
        super().__init__()
        self.register_buffer("anchors_px", torch.tensor(anchors_px, dtype=torch.float32))
        answers = ANCHORS * (5 + class_count)
        self.darknet, channels = nn.Sequential(), 3
        for stage in DARKNET_19:
            pool = [nn.MaxPool2d(2)] if self.darknet else []
            self.darknet.append(nn.Sequential(*pool, *_alternating(channels, stage)))
            channels = stage[-1]
        self.head = nn.Sequential(
            *_alternating(channels, (1024, 512, 1024, answers, 1024)), nn.Conv2d(1024, answers, 1)
        )
        nn.init.normal_(self.head[-1].weight, std=1e-3)
        nn.init.zeros_(self.head[-1].bias)

    def forward(self, rgb: Tensor) -> Tensor:
        return self._predict(rgb).flatten(1, 3)

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)

    def loss(self, rgb: Tensor, targets: BoxTargets) -> Tensor:
        """Of the five predictors in the cell of a box's centre, the one that overlaps it most answers for it."""
        table = self._predict(rgb)
        centres, sides = centres_and_sides(targets.xyxy)
        columns, rows = (centres / STRIDE).long().unbind(1)
        in_cell = table[targets.pictures, rows, columns]
        overlaps, anchors = iou(corners(in_cell[..., :2], in_cell[..., 2:4]).detach(), targets.xyxy[:, None]).max(1)
        answering = table[targets.pictures, rows, columns, anchors]
        is_idle = torch.ones_like(table[..., 4])
        is_idle[targets.pictures, rows, columns, anchors] = torch.zeros_like(overlaps)
        side_px = rgb.shape[3]
        misplaced = ((answering[:, :2] - centres) / STRIDE).square().sum()
        missized = ((answering[:, 2:4] / side_px).sqrt() - (sides / side_px).sqrt()).square().sum()
        unsure = (answering[:, 4] - overlaps).square().sum()
        imagined = (table[..., 4] * is_idle).square().sum()
        misclassed = (answering[:, 5:] - functional.one_hot(targets.labels, table.shape[4] - 5)).square().sum()
        return (COORDINATE_WEIGHT * (misplaced + missized) + unsure + NO_OBJECT_WEIGHT * imagined + misclassed) / len(
            rgb
        )

    def _predict(self, rgb: Tensor) -> Tensor:
        """Return (batch, rows, columns, anchors, 5 + classes): centre and size in pixels, objectness, class shares."""
        answer = self.head(self.darknet(rgb)).float().permute(0, 2, 3, 1)
        answer = answer.reshape(*answer.shape[:3], ANCHORS, -1)
        rows, columns = (torch.arange(side, device=answer.device).float() for side in answer.shape[1:3])
        cells = torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], 2)[:, :, None]
        centres = (cells + answer[..., :2].sigmoid()) * STRIDE
        sides = self.anchors_px * answer[..., 2:4].clamp(-6, 6).exp()
        return torch.cat([centres, sides, answer[..., 4:5].sigmoid(), answer[..., 5:].softmax(4)], 4)


def _alternating(channels: int, widths: tuple[int, ...]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for index, width in enumerate(widths):
        convolution = nn.Conv2d(channels, width, 1) if index % 2 else nn.Conv2d(channels, width, 3, padding=1)
        layers += [convolution, nn.BatchNorm2d(width), nn.LeakyReLU(0.1)]
        channels = width
    return layers
