"""A trained network in the form that the mask engine runs."""

import copy

import torch
from torch import Tensor, nn

from export.segmenter.lean import FoldedLean
from models.segmenter.lean import Lean
from models.segmenter.network import Segmenter, SegmenterOutput
from models.training.out_of_distribution import OutOfDistribution

OUTPUTS = ("scores", "strangeness")
FLOAT_NODES = ("/finish/",)


class Flying(nn.Module):
    """Takes one uint8 tile, (1, height, width, 3), and gives uint8 scores and each cell's strangeness."""

    def __init__(self, network: Segmenter, strangeness: OutOfDistribution) -> None:
        super().__init__()
        network = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
        self.network = FoldedLean(network) if isinstance(network, Lean) else network
        self.pool, self.finish = _pooling(strangeness), Finish(strangeness)

    def forward(self, tile: Tensor) -> tuple[Tensor, Tensor]:
        rgb = tile.float()
        answer = self.network(rgb if isinstance(self.network, FoldedLean) else rgb.permute(0, 3, 1, 2))
        return self.finish(answer._replace(shallow=self.pool(answer.shallow)))


class Finish(nn.Module):
    def __init__(self, strangeness: OutOfDistribution) -> None:
        super().__init__()
        self.strangeness = strangeness

    def forward(self, answer: SegmenterOutput) -> tuple[Tensor, Tensor]:
        # Spelt out, since ONNX Runtime's Softmax is slow along any axis but the last.
        odds = (answer.logits - answer.logits.amax(1, keepdim=True)).exp()
        scores = (odds * (255 / odds.sum(1, keepdim=True)) + 0.5).to(torch.uint8)
        return scores.flatten(0, 1), self.strangeness(answer).flatten(0, 2)


def _pooling(strangeness: OutOfDistribution) -> nn.Conv2d:
    """Average the shallow features over each cell. As a convolution this stays in int8, and is ten times as fast."""
    channels, side = strangeness.whiten.in_channels, strangeness.pool
    layer = nn.Conv2d(channels, channels, side, side, groups=channels, bias=False)
    nn.init.constant_(layer.weight, 1 / side**2)
    return layer
