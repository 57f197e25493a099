"""Trains a segmenter, exports it, and fits what the engine needs beside the graph."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge.bundle.archive import Bundle, read_bundle
from edge.class_names import GROUND_NAMES, class_index, name_key
from edge.errors import InputError
from edge.vision.model import Resources
from edge.vision.segmentation.network import CELL_PX, FLOAT_GRAPH, INT8_GRAPH, MaskModel, MaskSettings
from edge.vision.segmentation.upsampling import trace_classes
from export import graphs
from export.sealing import check_parity
from export.segmenter.graph import FLOAT_NODES, OUTPUTS, Flying
from export.segmenter.lean import HALVED
from export.segmenter.weights import WEIGHTS, pack_weights, unpack_weights
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores
from models.segmenter import lean
from models.segmenter.lean import Lean
from models.segmenter.network import Segmenter, enlarge
from models.segmenter.photos import coarsest_cell_px, read_photos, validation_pieces
from models.segmenter.recipes import NETWORKS, Pieces, TrainingRun
from models.training.augment import relight, smear
from models.training.loop import tell
from models.training.options import TrainOptions
from models.training.out_of_distribution import OutOfDistribution

START = "soybean"  # the default recipe fine-tunes this built-in, so it needs no download and few photos
# The IoU that outlines must keep on the network's grid. A field trades a little for speed; a leaf need not.
_FIELD_OUTLINE_IOU, _LEAF_OUTLINE_IOU = 0.92, 0.96
_UNSEEN_SHARE, _UNSEEN_CLASS_SHARE = 0.01, 0.02  # the most of the known ground, and of any class on it, to give up
_FLIGHT_SMEAR_PX = 9
_CALIBRATION_BATCH, _CALIBRATION_BATCHES = 6, 32


def train_bundle(data: Path, options: TrainOptions) -> Bundle:
    course = plan_course(data, options)
    return bundle_of(course.train(), course)


def plan_course(data: Path, options: TrainOptions) -> TrainingRun:
    if options.recipe not in NETWORKS:
        raise InputError(f"--recipe {options.recipe}: the segmenter has {', '.join(NETWORKS)}.")
    if options.recipe == "paper-transfer" and not options.start_from:
        raise InputError("--recipe paper-transfer: needs --start-from, a bundle trained with --recipe paper.")
    torch.set_num_threads(options.threads)
    data_set = read_mask_set(data)
    weeds = _possible_weeds(data_set.classes, options)
    if options.others and not weeds:
        raise InputError("--others: a model of leaves and lesions classes every pixel. Leave out --others.")
    start, credit = _starting_weights(options)
    photos = read_photos(data_set, options.others)
    zoom = 1.0
    if NETWORKS[options.recipe] is Lean:
        zoom = Lean.stride / coarsest_cell_px(photos, _FIELD_OUTLINE_IOU if weeds else _LEAF_OUTLINE_IOU)
    credit = " ".join(filter(None, [options.credit, credit]))
    return TrainingRun(photos, replace(options, credit=credit), zoom, weeds, start)


def bundle_of(network: Segmenter, course: TrainingRun) -> Bundle:
    tell("exporting")
    example = course.pieces[0][0][None, :512, :512].copy()
    torch.manual_seed(course.options.seed)
    crops = [course.batch_loss.pictures()[0][:_CALIBRATION_BATCH].cpu() for _ in range(_CALIBRATION_BATCHES)]
    crops = [enlarge(batch, network.shrink, "nearest") for batch in crops]
    with torch.no_grad():
        flying = Flying(network, OutOfDistribution([network(batch) for batch in crops]))
    _check_folding(network, flying, example)
    graph = graphs.to_onnx(flying, example, OUTPUTS, {1: "height", 2: "width"})
    settings = MaskSettings(
        network=network.kind,
        stride=network.stride,
        margin_px=network.margin_px,
        zoom=course.zoom,
        tile_px=network.tile_px,
        bytes_per_pixel=network.bytes_per_pixel,
        int8_bytes_per_pixel=network.int8_bytes_per_pixel,
    )
    training = {
        "device": torch.cuda.get_device_name() if course.device.type == "cuda" else "cpu",
        "stages": {name: {"steps": o.steps, "seconds": round(o.seconds)} for name, o in course.outcomes.items()},
    }

    def bundle_with(members: dict[str, bytes]) -> Bundle:
        plain = msgspec.to_builtins(settings)
        manifest = course.options.manifest(
            task="mask", engine="onnx-mask", classes=course.photos.classes, settings=plain, training=training
        )
        return Bundle(manifest, members)

    def model_with(members: dict[str, bytes]) -> MaskModel:
        return MaskModel(bundle_with(members), Resources(provider="cpu"))

    members = {FLOAT_GRAPH: graph, WEIGHTS: pack_weights(network)}
    halved = [HALVED] if isinstance(network, Lean) else []
    int8 = graphs.quantise(graph, (_as_tile(batch) for batch in crops), FLOAT_NODES, halved)
    pays, figures = graphs.int8_pays(
        graph, int8, example, lambda each: _mean_iou(model_with({FLOAT_GRAPH: each}), course.pieces)
    )
    training["int8"] = {"used": pays, **{name: round(value, 4) for name, value in figures.items()}}
    if pays:
        members[INT8_GRAPH] = int8
    if course.weeds:
        settings = msgspec.structs.replace(settings, strangest=_strangest(model_with(members), course))
    return bundle_with(members)


def _possible_weeds(classes: tuple[str, ...], options: TrainOptions) -> tuple[int, ...]:
    """Return the classes that might be sprayed. A rig can name any, so only a set of leaves is taken to have none."""
    crop, weeds = options.roles(classes)
    if not weeds and class_index("leaf", classes):
        return ()
    plants = [name for name in classes[1:] if name != crop and name_key(name) not in GROUND_NAMES]
    return tuple(classes.index(name) for name in weeds or plants or classes[1:])


def _starting_weights(options: TrainOptions) -> tuple[dict[str, Tensor] | None, str]:
    """Return the weights to start from, if any, and the credit that they carry."""
    source = options.start_from or (START if options.recipe == "default" else None)
    if source is None:
        return None, lean.CREDIT if options.recipe == "imagenet" else ""
    bundle = read_bundle(source)
    weights = unpack_weights(bundle, NETWORKS[options.recipe](len(bundle.manifest.classes)))
    return weights, f"Fine-tuned from {bundle.manifest.name}. {bundle.manifest.credit}".strip()


def _check_folding(network: Segmenter, flying: Flying, tile: NDArray[np.uint8]) -> None:
    """Compare the rearranged network with the one that was trained."""
    with torch.no_grad():
        trained = network.eval()(torch.from_numpy(tile).permute(0, 3, 1, 2).float()).logits[0].softmax(0)
        check_parity("the segmenter", trained, flying(torch.from_numpy(tile))[0] / 255, 1 / 255)


def _as_tile(rgb: Tensor) -> NDArray[np.uint8]:
    """Lay a batch of float pictures side by side."""
    return rgb.permute(2, 0, 3, 1).flatten(1, 2)[None].round().to(torch.uint8).contiguous().numpy()


def _mean_iou(model: MaskModel, pieces: Pieces) -> float:
    counts = sum(
        confusion(mask, trace_classes(model.run_tile(rgb)[0], model.stride), len(model.classes)) for rgb, mask in pieces
    )
    return mask_scores(np.asarray(counts))["mean_iou"]


def _strangest(model: MaskModel, course: TrainingRun) -> float:
    """Return the least strangeness that leaves the data set's own ground seen, sharp or blurred, in any light."""
    levels, labels = [], []
    for rgb, mask in [*course.pieces, *validation_pieces(course.photos.train, course.zoom)]:
        spoilt = smear(relight(torch.from_numpy(rgb).permute(2, 0, 1)[None].float(), 0.5), _FLIGHT_SMEAR_PX)
        levels.append(np.kron(model.run_tile(_as_tile(spoilt)[0])[1], np.ones((4, 4))).ravel())
        labels.append(mask[:: CELL_PX // 4, :: CELL_PX // 4].ravel())
    level, label = np.concatenate(levels), np.concatenate(labels)
    present = np.unique(label[label != UNLABELLED])
    by_class = [np.quantile(level[label == each], 1 - _UNSEEN_CLASS_SHARE) for each in present]
    return float(max(np.quantile(level, 1 - _UNSEEN_SHARE), *by_class))
