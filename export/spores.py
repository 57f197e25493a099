"""A trained spore network as a bundle."""

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from edge.bundle.archive import Bundle
from edge.vision.spores.engine import GRAPH, SporeSettings
from export.graphs import to_onnx
from models.spores.network import Network, target_codes
from models.spores.training import TrainedSpores
from models.training.options import TrainOptions

SHARPNESS = 5.0  # turns cosines into scores that sum to 1; a perfect match among three classes scores 0.96


def to_bundle(trained: TrainedSpores, options: TrainOptions) -> Bundle:
    network, classes, groups, specimens, tables = trained
    features = specimens.table(groups)
    graph = to_onnx(_Scorer(network), features[:, 0].copy(), ["scores"], free={0: "spores"})
    settings = msgspec.to_builtins(SporeSettings(groups, specimens.typical_px, specimens.widest_px))
    training = {"spores": len(features), "tables": tables}
    manifest = options.manifest(task="spores", engine="spores", classes=classes, settings=settings, training=training)
    return Bundle(manifest, {GRAPH: graph})


class _Scorer(nn.Module):
    """The network with its scaling and cosine decoding, from raw features to scores."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        codes = target_codes(network.output.shape[1] - 1)
        directions = (codes / np.linalg.norm(codes, axis=1, keepdims=True)).T
        parts = (network.offset, network.spread, network.hidden, network.output, directions)
        self.offset, self.spread, self.hidden, self.output, self.directions = (torch.tensor(a).float() for a in parts)

    def forward(self, features: Tensor) -> Tensor:
        layer = (features - self.offset) / self.spread
        for weights in (self.hidden, self.output):
            layer = torch.sigmoid(layer @ weights[:-1] + weights[-1])
        return torch.softmax(SHARPNESS * nn.functional.normalize(layer) @ self.directions, 1)
