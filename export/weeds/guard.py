"""The guard's network as a graph."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edge.vision.guard.patches import GREY
from export import graphs
from models.weeds.embedding import Embedding


class _GuardGraph(nn.Module):
    """Takes white-balanced uint8 (patches, 96, 96, 3), and gives (patches, 6, 6, width)."""

    def __init__(self, network: Embedding) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)

    def forward(self, patches: Tensor) -> Tensor:
        return self.network(patches.float().permute(0, 3, 1, 2) / GREY - 1).permute(0, 2, 3, 1)


def guard_graph(network: Embedding, batches: Sequence[Tensor]) -> bytes:
    """Return it in int8, with ranges from batches of white-balanced patches, (patches, 3, 96, 96)."""
    inputs = [rgb.permute(0, 2, 3, 1).round().byte().contiguous().numpy() for rgb in batches]
    return graphs.quantise(graphs.to_onnx(_GuardGraph(network).eval(), inputs[0], ["squares"], {0: "patches"}), inputs)
