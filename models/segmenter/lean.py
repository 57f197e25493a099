"""The default network, shaped by what runs fast in int8 on one core."""

from torch import Tensor, nn

from models.segmenter.network import Answer, Residual, Segmenter, convolution, enlarge


class Lean(Segmenter):
    """Plain 3×3 convolutions only: in int8 they cost the same time as depthwise blocks with a third of the capacity."""

    kind, stride, margin_px = "lean", 8, 160
    tile_px, bytes_per_pixel = (1696, 4032), 48  # two tiles hold a 12 MP frame, and its rows need no copying
    patch_px = 4
    feature_channels = 80

    def __init__(self, classes: int) -> None:
        super().__init__(convolution(3, 32, self.patch_px, self.patch_px), deep_channels=128)
        self.down8 = nn.Sequential(convolution(32, 32, stride=2), Residual(32))
        self.down16 = nn.Sequential(convolution(32, 80, stride=2), Residual(80), Residual(80), Residual(80))
        self.down32 = nn.Sequential(convolution(80, 128, stride=2), Residual(128))
        self.narrow32 = convolution(128, 80, 1)
        self.up16 = Residual(80)
        self.narrow16 = convolution(80, 32, 1)
        self.up8 = convolution(32, 32, 1)
        self.classifier = nn.Conv2d(32, classes, 1)

    def after_stem(self, first: Tensor) -> Answer:
        at8 = self.down8(first)
        at16 = self.down16(at8)
        at32 = self.down32(at16)
        at16 = self.up16(at16 + enlarge(self.narrow32(at32), 2, "nearest"))
        logits = self.classifier(self.up8(at8 + enlarge(self.narrow16(at16), 2)))
        return Answer(logits, self.stranger(at32), at8, at16)
