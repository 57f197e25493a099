"""A trained network in the form that the mask engine runs."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from models.segmenter.familiarity import Strangeness
from models.segmenter.lean import Lean
from models.segmenter.network import Answer, Segmenter

OUTPUTS = ("scores", "strangeness")
FLOAT_NODES = ("/finish/",)


class Flying(nn.Module):
    """Takes one uint8 tile, (1, height, width, 3), and gives uint8 scores and each cell's strangeness."""

    def __init__(self, network: Segmenter, strangeness: Strangeness) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
        self.stem = RowStem(self.network) if isinstance(network, Lean) else None
        self.finish = Finish(strangeness)

    def forward(self, tile: Tensor) -> tuple[Tensor, Tensor]:
        rgb = tile.float()
        first = self.stem(rgb) if self.stem else self.network.stem(rgb.permute(0, 3, 1, 2))
        return self.finish(self.network.after_stem(first))


class RowStem(nn.Module):
    """The lean network's first layer, with the standardising folded in and four pixels of a row read as 12 channels.

    ONNX Runtime gathers a convolution's input a pixel at a time, which with three channels costs more than the sums.
    """

    def __init__(self, network: Segmenter) -> None:
        super().__init__()
        standardise, (convolution, normalise, _) = network.stem
        fused = fuse_conv_bn_eval(convolution, normalise)
        kernels = fused.weight * standardise.gain
        outputs, _, side, _ = kernels.shape
        self.layer = nn.Conv2d(3 * side, outputs, (side, 1), (side, 1))
        self.layer.weight.data = kernels.permute(0, 3, 1, 2).reshape(outputs, 3 * side, side, 1).detach()
        self.layer.bias.data = (fused.bias - (kernels * standardise.mean).sum((1, 2, 3))).detach()

    def forward(self, rgb: Tensor) -> Tensor:
        return self.layer(rgb.reshape(1, rgb.shape[1], -1, self.layer.in_channels).permute(0, 3, 1, 2)).relu()


class Finish(nn.Module):
    def __init__(self, strangeness: Strangeness) -> None:
        super().__init__()
        self.strangeness = strangeness

    def forward(self, answer: Answer) -> tuple[Tensor, Tensor]:
        # Spelt out, since ONNX Runtime's Softmax is slow along any axis but the last.
        odds = (answer.logits - answer.logits.amax(1, keepdim=True)).exp()
        scores = (odds * (255 / odds.sum(1, keepdim=True)) + 0.5).to(torch.uint8)
        return scores.flatten(0, 1), self.strangeness(answer).flatten(0, 2)
