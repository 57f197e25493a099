"""Frozen ImageNet networks that describe a picture by pooling each of their stages."""

import logging

import torch
from torch import Tensor, nn

from models.training.backbones import pretrained

# The paper's ResNet50, DenseNet201 and InceptionV3; the others stand in for its VGG19, Xception,
# InceptionResNetV2 and EfficientNet-B4, which would not fit twenty minutes on two cores.
CANDIDATES = (
    "mobilenetv3_large_100.ra_in1k",
    "mobilenetv4_conv_small.e2400_r224_in1k",
    "efficientnet_b0.ra_in1k",
    "resnet18.a1_in1k",
    "resnet50.a1_in1k",
    "densenet201.tv_in1k",
    "inception_v3.tv_in1k",
)
FOCUS = 0.4  # the width (σ) of the pooling's bell, as a share of half the picture's side

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the ImageNet classifiers go unused


class Backbone(nn.Module):
    """RGB from 0 to 1, (pictures, 3, size_px, size_px), to the mean and spread of each stage's channels."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.stages = pretrained(name, features_only=True)
        settings = self.stages.pretrained_cfg
        self.size_px: int = settings["input_size"][-1]
        self.register_buffer("std", torch.tensor(settings["std"]).view(1, 3, 1, 1))
        self.requires_grad_(False).eval()

    def forward(self, rgb: Tensor) -> Tensor:
        centred = (rgb - rgb.mean((2, 3), keepdim=True)) / self.std  # each picture's own means, as in the paper
        return torch.cat([_pool(maps) for maps in self.stages(centred)[1:]], 1)  # the first stage sees only edges


def _pool(maps: Tensor) -> Tensor:
    """Weigh the middle most: the leaf is there, and a head that learns the background fails on the next farm."""
    side = int(maps.shape[2])
    bell = torch.exp(-0.5 * (((2 * torch.arange(side, device=maps.device) + 1) / side - 1) / FOCUS) ** 2)
    weights = (bell[:, None] * bell / bell.sum() ** 2).flatten()
    with torch.autocast(maps.device.type, enabled=False):  # a difference of squares needs all 32 bits
        cells = maps.flatten(2).transpose(1, 2).float()
        mean = weights @ cells
        return torch.cat([mean, (weights @ (cells * cells) - mean * mean).clamp_min(1e-4).sqrt()], 1)
