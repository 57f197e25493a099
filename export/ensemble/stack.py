"""The paper's ensemble as a bundle: a graph for each member and one for the trees."""

import msgspec
import numpy as np
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from torch import Tensor, nn

from edge.bundle.archive import Bundle
from edge.files import MB
from edge.inference.onnx_runtime import Session
from edge.vision.classification.ensemble import TREES, EnsembleSettings, Member
from edge.vision.model import Resources
from export.graphs import to_onnx
from export.sealing import check_parity
from models.datasets.formats.folders import ClassSample
from models.datasets.splits import DataSet
from models.ensemble.comparison import compare
from models.ensemble.features import read_square
from models.ensemble.stacking import Candidate, Stack
from models.training.options import TrainOptions

TREES_OPSET = 15  # the newest that onnxmltools 1.12 writes


def stack_bundle(stack: Stack, data: DataSet[ClassSample], options: TrainOptions) -> Bundle:
    graphs, members = {TREES: _trees_graph(stack)}, []
    for candidate in stack.members:
        name, size_px = f"{candidate.backbone.name}.onnx", candidate.backbone.size_px
        graphs[name] = to_onnx(
            _Member(candidate), read_square(data.val[0].image, size_px)[None].copy(), ["probabilities"]
        )
        members.append(Member(name, size_px, len(graphs[name]) / MB))
    title = "On the test split" if data.test else "On the validation split, which also chose the members"
    manifest = options.manifest(
        task="class",
        engine="ensemble",
        classes=data.classes,
        settings=msgspec.to_builtins(EnsembleSettings(tuple(members))),
        training={"tables": {title: compare(stack, data, data.test or data.val, options.seed)}},
    )
    return Bundle(manifest, graphs)


class _Member(nn.Module):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__()
        self.backbone, self.heads = candidate.backbone, candidate.heads

    def forward(self, pixels: Tensor) -> Tensor:
        return self.heads(self.backbone(pixels.permute(0, 3, 1, 2).float() / 255))


def _trees_graph(stack: Stack) -> bytes:
    rows = np.hstack([member.on_val for member in stack.members])
    # Rounds after the best are still in the booster, though its predictions leave them out.
    booster = stack.trees.get_booster()[: stack.trees.best_iteration + 1]
    inputs = [("members", FloatTensorType([None, rows.shape[1]]))]
    graph = convert_xgboost(booster, "trees", inputs, target_opset=TREES_OPSET).SerializeToString()
    exported = Session(graph, Resources(provider="cpu"), "export").run(rows)[-1]
    check_parity("the ensemble's trees", stack.trees.predict_proba(rows), exported, 1e-3)
    return graph
