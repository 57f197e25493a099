"""The default detector: an ImageNet backbone, a thin feature pyramid and an anchor-free head.

Boxes are assigned to points as in TOOD (Feng and others 2021): each labelled box takes the points that already both
class and place it best, and a point's score learns how well its box fits.
"""

import math

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.detector.targets import BoxTargets, centres_and_sides, iou
from models.training.backbones import pretrained

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
STRIDES = (8, 16, 32)
WIDTH = 64
POINTS_PER_BOX = 10
BOX_WEIGHT = 3.0


class LeanDetector(nn.Module):
    """Takes RGB from 0 to 1 of any size that 32 divides, and answers in the v8 layout."""

    def __init__(self, class_count: int, transfer: bool = True) -> None:
        super().__init__()
        backbone = pretrained(BACKBONE) if transfer else timm.create_model(BACKBONE)
        with torch.no_grad():
            # The first layer standardises, with its batch norm taking up the mean, which saves a pass over the tile.
            backbone.conv_stem.weight /= torch.tensor(timm.data.IMAGENET_DEFAULT_STD).view(1, 3, 1, 1)
        # The last stage only widens the features for a classifier.
        self.stages = nn.ModuleList([nn.Sequential(backbone.conv_stem, backbone.bn1), *backbone.blocks[:-1]])
        with torch.no_grad():
            features = self.eval()._stage_outputs(torch.zeros(1, 3, 64, 64))
        last_at_stride = {64 // feature.shape[2]: index for index, feature in enumerate(features)}
        self.taps = [last_at_stride[stride] for stride in STRIDES]
        self.laterals = nn.ModuleList(_pointwise(features[tap].shape[1]) for tap in self.taps)
        self.mixers = nn.ModuleList(_separable(5) for _ in STRIDES)
        self.heads = nn.ModuleList(nn.Sequential(_separable(3), nn.Conv2d(WIDTH, 4 + class_count, 1)) for _ in STRIDES)
        for _, last in self.heads:
            nn.init.normal_(last.weight, std=0.01)
            nn.init.zeros_(last.bias[:4])
            nn.init.constant_(last.bias[4:], math.log(0.01))  # nearly every point is background

    def forward(self, rgb: Tensor) -> Tensor:
        _, xyxy, logits = self._predict(rgb)
        return torch.cat([*centres_and_sides(xyxy), logits.sigmoid()], 2).transpose(1, 2)

    def optimizer(self, pace: float = 1.0) -> torch.optim.Optimizer:
        groups = [
            {"params": [p for p in part if (p.ndim > 1) == decays], "lr": rate, "weight_decay": 0.05 * decays}
            for part, rate in (
                (list(self.stages.parameters()), 1e-3 * pace),
                ([p for name, p in self.named_parameters() if not name.startswith("stages.")], 2e-3 * pace),
            )
            for decays in (True, False)
        ]
        return torch.optim.AdamW(groups)

    def loss(self, rgb: Tensor, targets: BoxTargets) -> Tensor:
        points, xyxy, logits = self._predict(rgb)
        wanted, misfit = torch.zeros_like(logits), logits.new_zeros(())
        if len(targets.labels):
            chosen, weights = _assign(points, xyxy.detach(), logits.detach().sigmoid(), targets)
            pictures = targets.pictures[:, None]
            places = (pictures * len(points) + chosen) * logits.shape[2] + targets.labels[:, None]
            wanted.view(-1).scatter_reduce_(0, places.flatten(), weights.flatten(), "amax")
            misfit = (weights * _distance_iou_loss(xyxy[pictures, chosen], targets.xyxy[:, None])).sum()
        misclassed = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
        return (misclassed + BOX_WEIGHT * misfit) / wanted.sum().clamp(min=len(rgb))

    def _stage_outputs(self, rgb: Tensor) -> list[Tensor]:
        features = [rgb]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features

    def _predict(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the points (points, 2), their boxes (batch, points, 4) and class logits (batch, points, classes)."""
        coarser, levels, features = None, [], self._stage_outputs(rgb)
        for level in reversed(range(len(STRIDES))):
            mixed = self.laterals[level](features[self.taps[level]])
            if coarser is not None:
                mixed = mixed + functional.interpolate(coarser, scale_factor=2.0)
            coarser = self.mixers[level](mixed)
            levels.append(_decode(self.heads[level](coarser).float(), STRIDES[level]))
        points, xyxy, logits = (torch.cat(parts, -2) for parts in zip(*levels, strict=True))
        return points, xyxy, logits


def _pointwise(channels: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU())


def _separable(kernel: int) -> nn.Module:
    spatial = nn.Conv2d(WIDTH, WIDTH, kernel, padding=kernel // 2, groups=WIDTH, bias=False)
    return nn.Sequential(spatial, nn.BatchNorm2d(WIDTH), _pointwise(WIDTH))


def _decode(answer: Tensor, stride: int) -> tuple[Tensor, Tensor, Tensor]:
    rows, columns = (torch.arange(side, device=answer.device).float() for side in answer.shape[2:])
    points = (torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], 2).flatten(0, 1) + 0.5) * stride
    table = answer.flatten(2).transpose(1, 2)
    # A side may end just short of its point, since an object smaller than a cell need not cover any.
    reach = stride * (4 * functional.softplus(table[..., :4]) - 0.5)
    return points, torch.cat([points - reach[..., :2], points + reach[..., 2:]], 2), table[..., 4:]


def _assign(points: Tensor, xyxy: Tensor, scores: Tensor, targets: BoxTargets) -> tuple[Tensor, Tensor]:
    """Return the points of each labelled box and the score that each should give, both (boxes, POINTS_PER_BOX)."""
    centres, sides = centres_and_sides(targets.xyxy[:, None])
    inside = ((points - centres).abs() <= sides.clamp(min=STRIDES[1]) / 2).all(2)
    overlaps = iou(xyxy[targets.pictures], targets.xyxy[:, None]).clamp(min=1e-3) * inside
    alignment = scores[targets.pictures, :, targets.labels].sqrt() * overlaps**6
    alignment, chosen = alignment.topk(POINTS_PER_BOX, 1)
    overlaps = overlaps.gather(1, chosen)
    # A point that two boxes chose stays with the one that it fits better.
    places = targets.pictures[:, None] * len(points) + chosen
    best = xyxy.new_zeros(len(xyxy) * len(points)).scatter_reduce_(0, places.flatten(), overlaps.flatten(), "amax")
    kept = overlaps >= best[places]
    alignment, overlaps = alignment * kept, overlaps * kept
    return chosen, alignment / alignment.amax(1, True).clamp(min=1e-30) * overlaps.amax(1, True)


def _distance_iou_loss(found: Tensor, wanted: Tensor) -> Tensor:
    """Return 1 - IoU, plus the squared distance between centres over the squared diagonal of the hull."""
    diagonal = found[..., 2:].maximum(wanted[..., 2:]) - found[..., :2].minimum(wanted[..., :2])
    apart = centres_and_sides(found)[0] - centres_and_sides(wanted)[0]
    return 1 - iou(found, wanted) + apart.square().sum(-1) / diagonal.square().sum(-1)
