"""The weed network as a bundle: its two passes as graphs, in float and int8, and its weights for fine-tuning."""

import copy
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_linear_bn_eval

from edge.bundle.archive import Bundle
from edge.bundle.manifest import Manifest
from edge.vision.model import Resources
from edge.vision.segmentation.cells import CELL_PX, HINTS, WINDOW_PX
from edge.vision.segmentation.graph_model import FLOAT_GRAPH, INT8_GRAPH
from edge.vision.segmentation.sparse import CLOSE, SparseModel, SparseSettings
from export import graphs
from export.sealing import check_parity
from export.segmenter.lean import HALVED, FoldedLean, as_tile
from models.evaluation.confusion import confusion, mask_scores
from models.segmenter.recipes import Pieces
from models.segmenter.weights import WEIGHTS, pack_weights
from models.training.loop import tell
from models.training.options import TrainOptions
from models.weeds.network import GATE, Close, Coarse, WeedNetwork
from models.weeds.training import TrainedWeeds

_BYTES_PER_PIXEL, _INT8_BYTES_PER_PIXEL = 64, 11
_FREE_SIDES = {1: "height", 2: "width"}


def to_bundle(trained: TrainedWeeds, options: TrainOptions) -> Bundle:
    tell("exporting")
    settings = SparseSettings(
        gate=GATE,
        network=WeedNetwork.kind,
        stride=CELL_PX,
        margin_px=Coarse.margin_px,
        zoom=trained.zoom,
        tile_px=Coarse.tile_px,
        bytes_per_pixel=_BYTES_PER_PIXEL,
        int8_bytes_per_pixel=_INT8_BYTES_PER_PIXEL,
    )
    manifest = options.manifest(
        task="mask",
        engine="sparse-mask",
        classes=trained.classes,
        settings=msgspec.to_builtins(settings),
        training=trained.notes,
        credit=trained.credit,
    )
    members = _graphs(trained.network.eval(), trained.batches)
    exact = {name: graph for name, graph in members.items() if name.endswith(FLOAT_GRAPH)}
    # On every piece, since in a few, one rare weed would decide.
    scores = {name: _mean_iou(manifest, form, trained.pieces) for name, form in (("float", exact), ("int8", members))}
    used = scores["int8"] >= scores["float"] - graphs.INT8_ALLOWED_LOSS
    manifest.training["int8"] = {"used": used, **{f"{name}_score": round(value, 4) for name, value in scores.items()}}
    return Bundle(manifest, (members if used else exact) | {WEIGHTS: pack_weights(trained.network)})


class CoarseGraph(nn.Module):
    """Takes uint8 (1, height, width, 3), and gives (1, height / 16, width / 16, four cells' logits and hints)."""

    def __init__(self, coarse: Coarse) -> None:
        super().__init__()
        self.network = _FoldedCoarse(copy.deepcopy(coarse).to(memory_format=torch.contiguous_format))

    def forward(self, tile: Tensor) -> Tensor:
        return self.network(tile.float()).permute(0, 2, 3, 1)


class _FoldedCoarse(FoldedLean):
    def __init__(self, coarse: Coarse) -> None:
        super().__init__(coarse)
        self.head = _as_convolution(lambda rows: coarse.head(rows[..., None, None]), coarse.gates.in_channels)

    def forward(self, rgb: Tensor) -> Tensor:
        at8, at16, _ = self.lean.levels(self.first(rgb))
        return self.head(self.lean.mix(at16 + self.lean.gather(at8)))


class CloseGraph(nn.Module):
    """Takes uint8 (1, cells, 1, window and hints), and gives (1, cells, 1, logits of plant, then of kinds)."""

    def __init__(self, close: Close) -> None:
        super().__init__()
        first, *hidden = (fuse_linear_bn_eval(layer[0], layer[1]) for layer in (close.first, *close.hidden))
        self.first = _as_convolution(lambda rows: first(close.standardise(rows)), 3 * WINDOW_PX**2 + HINTS)
        self.hidden = nn.ModuleList(_as_convolution(layer, layer.in_features) for layer in hidden)
        self.last = _as_convolution(
            lambda rows: torch.cat([close.plant(rows), close.kinds(rows)], 1), first.out_features
        )

    def forward(self, cells: Tensor) -> Tensor:
        features = self.first(cells.float().permute(0, 3, 1, 2)).relu()
        for layer in self.hidden:
            features = features + layer(features).relu()
        return self.last(features).permute(0, 2, 3, 1)


@torch.no_grad()
def _as_convolution(affine: Any, inputs: int) -> nn.Conv2d:
    """Return any affine function of rows as one 1×1 convolution, by asking it about each input in turn."""
    step = 256  # large, so that the differences keep their precision
    bias, answers = (affine(rows).flatten(1) for rows in (torch.zeros(1, inputs), step * torch.eye(inputs)))
    layer = nn.Conv2d(inputs, bias.shape[1], 1)
    layer.weight.copy_(((answers - bias) / step).T[..., None, None])
    layer.bias.copy_(bias[0])
    return layer


@torch.no_grad()
def _graphs(network: WeedNetwork, batches: Sequence[Tensor]) -> dict[str, bytes]:
    coarse, close = CoarseGraph(network.coarse).eval(), CloseGraph(network.close).eval()
    tiles, rows = [as_tile(batch) for batch in batches], []
    for rgb in batches:
        cells = network.cells(rgb)
        likely = cells.gates[..., 0] >= cells.gates[..., 0].quantile(0.99).clamp(max=GATE)
        rows.append(network.close_inputs(rgb, cells, likely.nonzero(as_tuple=True)).round().byte()[None, :, None])
    tile = torch.from_numpy(tiles[0])
    trained = network.coarse(tile.permute(0, 3, 1, 2).float()).logits.permute(0, 2, 3, 1)
    check_parity("the coarse pass", trained, coarse(tile), 0.01)
    trained = torch.cat([logits.flatten(1) for logits in network.close(rows[0][0, :, 0].float())], 1)
    check_parity("the close pass", trained, close(rows[0])[0, :, 0], 0.01)
    exact = graphs.to_onnx(coarse, tiles[0], ["cells"], _FREE_SIDES)
    exact_close = graphs.to_onnx(close, rows[0].numpy(), ["pixels"], {1: "height"})
    return {
        FLOAT_GRAPH: exact,
        INT8_GRAPH: graphs.quantise(exact, tiles, pictures=[HALVED]),
        CLOSE + FLOAT_GRAPH: exact_close,
        CLOSE + INT8_GRAPH: graphs.quantise(exact_close, [cells.numpy() for cells in rows]),
    }


def _mean_iou(manifest: Manifest, members: dict[str, bytes], pieces: Pieces) -> float:
    model = SparseModel(Bundle(manifest, members), Resources(provider="cpu"))
    counts = sum(confusion(mask, model.trace_tile(rgb), len(model.classes)) for rgb, mask in pieces)
    return mask_scores(np.asarray(counts))["mean_iou"]
