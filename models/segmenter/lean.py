"""The default network: the first three stages of MobileNetV4 on a picture of half the size, and a thin decoder."""

from functools import partial

import timm
from torch import Tensor, nn
from torch.nn import functional

from models.segmenter.network import Residual, Segmenter, SegmenterOutput, convolution, enlarge
from models.training.backbones import pretrained

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
CREDIT = "Backbone: MobileNetV4 (Qin and others 2024), with timm's ImageNet weights (Apache-2.0)."


class Trunk(Segmenter):
    """This backbone has only convolutions and ReLUs, which run fast in int8, and nothing that pools globally."""

    stride, margin_px, shrink = 8, 288, 2
    tile_px = (3072, 4096)  # one holds a 12 MP frame, so none of that is classed twice
    bytes_per_pixel, int8_bytes_per_pixel = 64, 9

    def __init__(self, imagenet: bool) -> None:
        backbone = pretrained(BACKBONE) if imagenet else timm.create_model(BACKBONE)
        first = convolution(3, 32, stride=2)
        first[0].load_state_dict(backbone.conv_stem.state_dict())
        first[1].load_state_dict(backbone.bn1.state_dict())
        first[0].padding = (0, 0)
        super().__init__(first, deep_channels=96)
        self.down8, self.down16, self.down32 = backbone.blocks[:3]
        self.narrow32 = convolution(96, 64, 1)
        self.widen = partial(enlarge, factor=2, mode="nearest")  # the export puts a faster one in its place
        self.up16 = Residual(64)

    def on_shrunk(self, rgb: Tensor) -> SegmenterOutput:
        # Padded before it is standardised, so that the export can fold all of this into one convolution.
        return super().on_shrunk(functional.pad(rgb, (1, 0, 1, 0)))

    def levels(self, first: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return features in cells of 8, 16 and 32 pixels. Those of 16 see as far as those of 32."""
        at8 = self.down8(first)
        at16 = self.down16(at8)
        at32 = self.down32(at16)
        return at8, self.up16(at16 + self.widen(self.narrow32(at32))), at32


class Lean(Trunk):
    kind = "lean"

    def __init__(self, classes: int, imagenet: bool = False) -> None:
        super().__init__(imagenet)
        self.narrow16 = convolution(64, 32, 1)
        self.up8 = convolution(32, 32, 1)
        self.classifier = nn.Conv2d(32, classes, 1)

    def after_stem(self, first: Tensor) -> SegmenterOutput:
        at8, at16, at32 = self.levels(first)
        logits = self.classifier(self.up8(at8 + enlarge(self.narrow16(at16), 2)))
        return SegmenterOutput(logits, self.novelty_head(at32), at8)
