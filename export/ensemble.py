"""A trained ensemble as a bundle: the student's one graph, or a graph for each member and one for the trees."""

import msgspec
import numpy as np
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from torch import Tensor, nn

from edge.bundle.archive import Bundle
from edge.files import MB
from edge.inference.session import Session
from edge.vision.classification.classifier import GRAPH, ClassifierSettings
from edge.vision.classification.ensemble import TREES, EnsembleSettings, Member
from edge.vision.model import Resources
from export.graphs import check_parity as check_graph
from export.graphs import to_onnx
from export.sealing import check_parity
from models.datasets.formats.folders import ClassSample
from models.datasets.splits import DataSet
from models.ensemble.calibration import Calibrated
from models.ensemble.features import read_square
from models.ensemble.stacking import Candidate, Stack
from models.ensemble.training import TrainedEnsemble
from models.training.options import TrainOptions

TREES_OPSET = 15  # the newest that onnxmltools 1.12 writes
PARITY_PICTURES = 8


def to_bundle(trained: TrainedEnsemble, options: TrainOptions) -> Bundle:
    data, model, summary = trained
    engine, settings, graphs = _stack(model, data) if isinstance(model, Stack) else _student(model, data)
    plain = msgspec.to_builtins(settings)
    manifest = options.manifest(task="class", engine=engine, classes=data.classes, settings=plain, training=summary)
    return Bundle(manifest, graphs)


def _student(network: Calibrated, data: DataSet[ClassSample]) -> tuple[str, msgspec.Struct, dict[str, bytes]]:
    size_px, samples = network.student.size_px, data.val[:: -(-len(data.val) // PARITY_PICTURES)]
    first, *rest = (read_square(sample.image, size_px)[None].copy() for sample in samples)
    graph = to_onnx(network, first, ["logits", "novelty"])
    for picture in rest:
        check_graph(network, graph, picture)
    return "classifier", ClassifierSettings(size_px, size_px, channels_last=True, guarded=True), {GRAPH: graph}


def _stack(stack: Stack, data: DataSet[ClassSample]) -> tuple[str, msgspec.Struct, dict[str, bytes]]:
    graphs, members = {TREES: _trees_graph(stack)}, []
    for candidate in stack.members:
        name, size_px = f"{candidate.backbone.name}.onnx", candidate.backbone.size_px
        graphs[name] = to_onnx(
            _Member(candidate), read_square(data.val[0].image, size_px)[None].copy(), ["probabilities"]
        )
        members.append(Member(name, size_px, len(graphs[name]) / MB))
    return "ensemble", EnsembleSettings(tuple(members)), graphs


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
