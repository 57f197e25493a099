"""A trained network in the form that the mask engine runs."""

import copy

import torch
from torch import Tensor, nn

from export.segmenter.lean import FoldedLean
from models.segmenter.lean import Lean
from models.segmenter.network import Segmenter, SegmenterOutput
from models.training.out_of_distribution import OutOfDistribution

OUTPUTS = ("scores", "novelty")
FLOAT_NODES = ("/finish/",)


class Flying(nn.Module):
    """Takes one uint8 tile, (1, height, width, 3), and gives uint8 scores and each cell's novelty."""

    def __init__(self, network: Segmenter, novelty: OutOfDistribution) -> None:
        super().__init__()
        network = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
        self.network = FoldedLean(network) if isinstance(network, Lean) else network
        self.pool, self.finish = _pooling(novelty), Finish(novelty)

    def forward(self, tile: Tensor) -> tuple[Tensor, Tensor]:
        rgb = tile.float()
        answer = self.network(rgb if isinstance(self.network, FoldedLean) else rgb.permute(0, 3, 1, 2))
        return self.finish(answer._replace(shallow=self.pool(answer.shallow)))


class Finish(nn.Module):
    def __init__(self, novelty: OutOfDistribution) -> None:
        super().__init__()
        self.novelty = novelty

    def forward(self, answer: SegmenterOutput) -> tuple[Tensor, Tensor]:
        # Spelt out, since ONNX Runtime's Softmax is slow along any axis but the last.
        odds = (answer.logits - answer.logits.amax(1, keepdim=True)).exp()
        scores = (odds * (255 / odds.sum(1, keepdim=True)) + 0.5).to(torch.uint8)
        return scores.flatten(0, 1), self.novelty(answer.novelty, answer.shallow).flatten(0, 2)


def _pooling(novelty: OutOfDistribution) -> nn.Conv2d:
    """Average the shallow features over each cell. As a convolution this stays in int8, and is ten times as fast."""
    channels, side = novelty.whiten.in_channels, novelty.pool
    layer = nn.Conv2d(channels, channels, side, side, groups=channels, bias=False)
    nn.init.constant_(layer.weight, 1 / side**2)
    return layer
