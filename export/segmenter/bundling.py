"""Exports a trained segmenter, in float and, where that pays, in int8."""

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.model import Resources
from edge.vision.segmentation.graph_model import FLOAT_GRAPH, INT8_GRAPH
from edge.vision.segmentation.network import MaskModel, MaskSettings
from edge.vision.segmentation.upsampling import trace_classes
from export import graphs
from export.sealing import check_parity
from export.segmenter.graph import FLOAT_NODES, OUTPUTS, Flying
from export.segmenter.lean import HALVED, as_tile
from export.weeds import bundling as weeds
from models.evaluation.confusion import confusion, mask_scores
from models.segmenter.lean import Lean
from models.segmenter.network import Segmenter, enlarge
from models.segmenter.recipes import Pieces
from models.segmenter.training import TrainedSegmenter
from models.segmenter.weights import WEIGHTS, pack_weights
from models.training.loop import tell
from models.training.options import TrainOptions
from models.weeds.training import TrainedWeeds

_CALIBRATION_BATCH, _CALIBRATION_BATCHES = 6, 32


def to_bundle(trained: TrainedSegmenter | TrainedWeeds, options: TrainOptions) -> Bundle:
    if isinstance(trained, TrainedWeeds):
        return weeds.to_bundle(trained, options)
    network, run = trained
    tell("exporting")
    example = run.pieces[0][0][None, :512, :512].copy()
    torch.manual_seed(run.options.seed)
    crops = [run.batch_loss.pictures()[0][:_CALIBRATION_BATCH].cpu() for _ in range(_CALIBRATION_BATCHES)]
    crops = [enlarge(batch, network.shrink, "nearest") for batch in crops]
    flying = Flying(network)
    _check_folding(network, flying, example)
    graph = graphs.to_onnx(flying, example, OUTPUTS, {1: "height", 2: "width"})
    settings = MaskSettings(
        network=network.kind,
        stride=network.stride,
        margin_px=network.margin_px,
        zoom=run.zoom,
        tile_px=network.tile_px,
        bytes_per_pixel=network.bytes_per_pixel,
        int8_bytes_per_pixel=network.int8_bytes_per_pixel,
    )
    training = {
        "device": torch.cuda.get_device_name() if run.device.type == "cuda" else "cpu",
        "stages": {name: {"steps": o.steps, "seconds": round(o.seconds)} for name, o in run.outcomes.items()},
    }

    def bundle_with(members: dict[str, bytes]) -> Bundle:
        plain = msgspec.to_builtins(settings)
        manifest = run.options.manifest(
            task="mask", engine="onnx-mask", classes=run.photos.classes, settings=plain, training=training
        )
        return Bundle(manifest, members)

    def model_with(members: dict[str, bytes]) -> MaskModel:
        return MaskModel(bundle_with(members), Resources(provider="cpu"))

    members = {FLOAT_GRAPH: graph, WEIGHTS: pack_weights(network)}
    halved = [HALVED] if isinstance(network, Lean) else []
    int8 = graphs.quantise(graph, (as_tile(batch) for batch in crops), FLOAT_NODES, halved)
    pays, figures = graphs.int8_pays(
        graph, int8, example, lambda each: _mean_iou(model_with({FLOAT_GRAPH: each}), run.pieces)
    )
    training["int8"] = {"used": pays, **{name: round(value, 4) for name, value in figures.items()}}
    if pays:
        members[INT8_GRAPH] = int8
    return bundle_with(members)


def _check_folding(network: Segmenter, flying: Flying, tile: NDArray[np.uint8]) -> None:
    """Compare the rearranged network with the one that was trained."""
    with torch.no_grad():
        trained = network.eval()(torch.from_numpy(tile).permute(0, 3, 1, 2).float()).logits[0].softmax(0)
        check_parity("the segmenter", trained, flying(torch.from_numpy(tile)) / 255, 1 / 255)


def _mean_iou(model: MaskModel, pieces: Pieces) -> float:
    counts = sum(
        confusion(mask, trace_classes(model.score_tile(rgb).scores, model.stride), len(model.classes))
        for rgb, mask in pieces
    )
    return mask_scores(np.asarray(counts))["mean_iou"]
