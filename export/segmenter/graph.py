"""A trained network in the form that the mask engine runs."""

import copy

import torch
from torch import Tensor, nn

from export.segmenter.lean import FoldedLean
from models.segmenter.lean import Lean
from models.segmenter.network import Segmenter

OUTPUTS = ("scores",)
FLOAT_NODES = ("/finish/",)


class Flying(nn.Module):
    """Takes one uint8 tile, (1, height, width, 3), and gives uint8 scores."""

    def __init__(self, network: Segmenter) -> None:
        super().__init__()
        network = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
        self.network, self.finish = FoldedLean(network) if isinstance(network, Lean) else network, Finish()

    def forward(self, tile: Tensor) -> Tensor:
        rgb = tile.float()
        return self.finish(
            self.network(rgb if isinstance(self.network, FoldedLean) else rgb.permute(0, 3, 1, 2)).logits
        )


class Finish(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        # Spelt out, since ONNX Runtime's Softmax is slow along any axis but the last.
        odds = (logits - logits.amax(1, keepdim=True)).exp()
        return (odds * (255 / odds.sum(1, keepdim=True)) + 0.5).to(torch.uint8).flatten(0, 1)
