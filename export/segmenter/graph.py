"""A trained network in the form that the mask engine runs."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional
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
    """The lean network's halving, standardising and first layer as one convolution over groups of four pixels.

    ONNX Runtime gathers a convolution's input a pixel at a time, which with three channels costs more than the sums.
    """

    def __init__(self, network: Segmenter) -> None:
        super().__init__()
        standardise, (convolution, normalise, _) = network.stem
        fused = fuse_conv_bn_eval(convolution, normalise).requires_grad_(False)
        kernels = fused.weight * standardise.gain
        unhalved = kernels.repeat_interleave(2, 2).repeat_interleave(2, 3) / 4  # 6×6, at a stride of 4
        grouped = functional.pad(unhalved, (2, 0)).unflatten(3, (2, 4)).permute(0, 4, 1, 2, 3).flatten(1, 2)
        self.layer = nn.Conv2d(12, len(kernels), (6, 2), (4, 1), (2, 1))
        self.layer.weight.data = grouped.contiguous()
        self.layer.bias.data = fused.bias - (kernels * standardise.mean).sum((1, 2, 3))

    def forward(self, rgb: Tensor) -> Tensor:
        groups = rgb.reshape(1, rgb.shape[1], -1, self.layer.in_channels).permute(0, 3, 1, 2)
        return self.layer(groups).relu()[..., :-1]  # torch pads both sides, which gives one column too many


class Finish(nn.Module):
    def __init__(self, strangeness: Strangeness) -> None:
        super().__init__()
        self.strangeness = strangeness

    def forward(self, answer: Answer) -> tuple[Tensor, Tensor]:
        # Spelt out, since ONNX Runtime's Softmax is slow along any axis but the last.
        odds = (answer.logits - answer.logits.amax(1, keepdim=True)).exp()
        scores = (odds * (255 / odds.sum(1, keepdim=True)) + 0.5).to(torch.uint8)
        return scores.flatten(0, 1), self.strangeness(answer).flatten(0, 2)
