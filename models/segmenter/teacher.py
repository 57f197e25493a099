"""A large pretrained network that the lean one learns from. It never flies."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.segmenter.network import Answer, Residual, Segmenter, convolution, enlarge
from models.training.backbones import pretrained

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
CREDIT = "Distilled from DINOv2 ViT-S/14 (Oquab and others 2023; Apache-2.0)."
_TOKEN_PX = 16  # pictures shrink by 14/16, so that the tokens line up with the lean network's features
_TAPPED_BLOCKS = (3, 7, 11)


class Teacher(Segmenter):
    """Its attention spans the whole input, so it is only ever given crops of the size that it trained on."""

    kind, stride = "teacher", 8
    feature_channels = 384

    def __init__(self, classes: int, crop_px: int) -> None:
        super().__init__(nn.Identity(), deep_channels=128)
        self._side_px = crop_px * 14 // _TOKEN_PX
        self.backbone = pretrained(BACKBONE, img_size=self._side_px, drop_path_rate=0.1)
        self.gather = nn.Sequential(convolution(len(_TAPPED_BLOCKS) * self.feature_channels, 128, 1), Residual(128))
        self.edges = nn.Sequential(convolution(3, 32, 4, 4), convolution(32, 128, stride=2))
        self.classifier = nn.Sequential(Residual(128), nn.Conv2d(128, classes, 1))

    def after_stem(self, first: Tensor) -> Answer:
        shrunk = functional.interpolate(first, (self._side_px, self._side_px), mode="bilinear")
        taps = self.backbone.forward_intermediates(shrunk, _TAPPED_BLOCKS, norm=True, intermediates_only=True)
        at16 = self.gather(torch.cat(taps, 1))
        logits = self.classifier(enlarge(at16, 2) + self.edges(first))
        return Answer(logits, functional.avg_pool2d(self.stranger(at16), 2), taps[0], taps[-1])
