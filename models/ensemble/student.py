"""The small network that takes the ensemble's place."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.training.backbones import Standardise, pretrained


class Design(NamedTuple):
    backbone: str
    stages: int  # of the backbone's, from its first
    size_px: int


# The two stages left out hold three quarters of the weights, and see shapes where diseases are textures.
DESIGN = Design("mobilenetv3_large_100.ra_in1k", 5, 192)


class StudentOutput(NamedTuple):
    logits: Tensor  # (pictures, classes)
    other: Tensor  # (pictures,): the logit of "none of the classes"
    features: Tensor  # (pictures, channels): the mean of the last stage's channels


class Student(nn.Module):
    """Takes RGB from 0 to 255, shaped (pictures, 3, size_px, size_px)."""

    def __init__(self, classes: int, design: Design) -> None:
        super().__init__()
        self.size_px = design.size_px
        whole = pretrained(design.backbone)
        self.stem = nn.Sequential(Standardise(), whole.conv_stem, whole.bn1)
        self.stages = whole.blocks[: design.stages]
        with torch.no_grad():
            channels = sum(means.shape[1] for means in self.eval().describe(torch.zeros(1, 3, 64, 64)))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels, classes + 1))

    def describe(self, rgb: Tensor) -> list[Tensor]:
        maps, means = self.stem(rgb), []
        for stage in self.stages:
            maps = stage(maps)
            means.append(nn.functional.adaptive_avg_pool2d(maps, 1).flatten(1))
        return means

    def forward(self, rgb: Tensor) -> StudentOutput:
        means = self.describe(rgb)
        outputs = self.head(torch.cat(means, 1)).float()
        return StudentOutput(outputs[:, :-1], outputs[:, -1], means[-1].float())
