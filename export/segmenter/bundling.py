"""Exports a trained segmenter, and calibrates what the engine needs beside the graph."""

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.model import Resources
from edge.vision.segmentation.graph_model import FLOAT_GRAPH, INT8_GRAPH
from edge.vision.segmentation.network import CELL_PX, MaskModel, MaskSettings
from edge.vision.segmentation.upsampling import trace_classes
from export import graphs, weeds
from export.sealing import check_parity
from export.segmenter.graph import FLOAT_NODES, OUTPUTS, Flying
from export.segmenter.lean import HALVED, as_tile
from models.datasets.formats.legend import UNLABELLED
from models.evaluation.confusion import confusion, mask_scores
from models.segmenter.lean import Lean
from models.segmenter.network import Segmenter, enlarge
from models.segmenter.photos import validation_pieces
from models.segmenter.recipes import Pieces, TrainingRun
from models.segmenter.training import TrainedSegmenter
from models.segmenter.weights import WEIGHTS, pack_weights
from models.training.augment import relight, smear
from models.training.loop import tell
from models.training.options import TrainOptions
from models.training.out_of_distribution import OutOfDistribution
from models.weeds.training import TrainedWeeds

_UNSEEN_SHARE, _UNSEEN_CLASS_SHARE = 0.01, 0.02  # the most of the known ground, and of any class on it, to give up
_FLIGHT_SMEAR_PX = 9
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
    with torch.no_grad():
        flying = Flying(network, OutOfDistribution([network(batch)[1:] for batch in crops]))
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
    if run.weeds:
        settings = msgspec.structs.replace(settings, most_novelty=_most_novelty(model_with(members), run))
    return bundle_with(members)


def _check_folding(network: Segmenter, flying: Flying, tile: NDArray[np.uint8]) -> None:
    """Compare the rearranged network with the one that was trained."""
    with torch.no_grad():
        trained = network.eval()(torch.from_numpy(tile).permute(0, 3, 1, 2).float()).logits[0].softmax(0)
        check_parity("the segmenter", trained, flying(torch.from_numpy(tile))[0] / 255, 1 / 255)


def _mean_iou(model: MaskModel, pieces: Pieces) -> float:
    counts = sum(
        confusion(mask, trace_classes(model.run_tile(rgb)[0], model.stride), len(model.classes)) for rgb, mask in pieces
    )
    return mask_scores(np.asarray(counts))["mean_iou"]


def _most_novelty(model: MaskModel, run: TrainingRun) -> float:
    """Return the least novelty that leaves the data set's own ground seen, sharp or blurred, in any light."""
    levels, labels = [], []
    for rgb, mask in [*run.pieces, *validation_pieces(run.photos.train, run.zoom)]:
        spoilt = smear(relight(torch.from_numpy(rgb).permute(2, 0, 1)[None].float(), 0.5), _FLIGHT_SMEAR_PX)
        levels.append(np.kron(model.run_tile(as_tile(spoilt)[0])[1], np.ones((4, 4))).ravel())
        labels.append(mask[:: CELL_PX // 4, :: CELL_PX // 4].ravel())
    level, label = np.concatenate(levels), np.concatenate(labels)
    present = np.unique(label[label != UNLABELLED])
    by_class = [np.quantile(level[label == each], 1 - _UNSEEN_CLASS_SHARE) for each in present]
    return float(max(np.quantile(level, 1 - _UNSEEN_SHARE), *by_class))
