"""From a user's ONNX file and what they say of it, to a sealed bundle."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.bundle.manifest import MOST_CLASSES, Task
from edge.errors import InputError
from edge.vision.classification import classifier
from edge.vision.detection.model import USUAL_THRESHOLD
from edge.vision.detection.settings import BACKGROUND, CPU_GRAPH, GRAPH
from export.imports import plain, yolo
from export.imports.cpu_graph import for_cpu
from export.imports.graph import KNOWN_LAYOUTS, Feed, Graph
from export.imports.liveness import require_live
from export.sealing import seal
from models.training.options import TrainOptions

_READABLE_TASKS = (None, "", "detect", "segment", "classify", "semantic")


@dataclass(frozen=True, slots=True)
class Description:
    """What the file may not say of itself."""

    classes: Sequence[str] = ()
    mean: Sequence[float] = ()  # one value or three, on the scale of 0 to 1 or of 0 to 255
    std: Sequence[float] = ()
    bgr: bool = False
    size: tuple[int, int] | None = None  # width and height


def import_bundle(path: Path, described: Description, options: TrainOptions) -> Bundle:
    graph = Graph(path)
    if (stated := graph.entry("task")) not in _READABLE_TASKS and graph.entry("names"):
        raise graph.refusal(f"a YOLO `{stated}` model. Only detect, segment and classify models are read.")
    if graph.entry("head") == "RTDETRDecoder":
        raise graph.refusal(f"an RT-DETR model, whose boxes are not in pixels. {KNOWN_LAYOUTS}")
    if graph.entry("model_type"):
        described, options = _with_deepness_entries(graph, described, options)
    feed = graph.feed(described.size)
    inputs = _input_settings(graph, feed, described)
    outputs = graph.answer(inputs)
    if yolo.is_box_rows(outputs[0]):
        graph.replace(yolo.as_end2end(graph.content))
        outputs = graph.answer(inputs)
    plain.refuse_raw_grid(graph, inputs, outputs, len(described.classes or graph.names() or ()))
    classes = _classes(graph, described, outputs)
    settings: msgspec.Struct
    task: Task
    thresholds, members = {}, {GRAPH: graph.content}
    if plain.is_class_scores(outputs[0]):
        task, engine, settings = "class", "classifier", plain.class_settings(graph, inputs, outputs[0], len(classes))
    elif plain.is_per_pixel(outputs[0], inputs):
        classes = _distinct([BACKGROUND, *classes]) if len(classes) == 1 else classes
        task, engine, settings = "mask", "plain-mask", plain.mask_settings(graph, inputs, outputs[0], len(classes))
    else:
        if inputs != classifier.ClassifierSettings(feed.width_px, feed.height_px, channels_last=feed.channels_last):
            raise graph.refusal("a YOLO takes RGB from 0 to 1. Leave out --mean, --std and --bgr.")
        task, engine, settings = "boxes", "detector", yolo.yolo_settings(graph, feed, outputs, len(classes))
        scores_of = functools.partial(yolo.raw_scores, layout=settings.layout, class_count=len(classes))
        require_live(graph, inputs, None if settings.layout == "end2end" else scores_of)
        if rewritten := for_cpu(graph, settings, len(classes)):
            members[CPU_GRAPH] = rewritten
        if yolo.has_masks(outputs):
            task, classes = "mask", _distinct([BACKGROUND, *classes])
        thresholds = dict.fromkeys(classes[task == "mask" :], USUAL_THRESHOLD)
    if engine != "detector":
        require_live(graph, inputs, (lambda outputs: outputs[0]) if outputs[0].dtype.kind == "f" else None)
    if task == "mask" and len(classes) > MOST_CLASSES:
        raise graph.refusal(f"has {len(classes)} classes, and a mask holds at most {MOST_CLASSES}.")
    manifest = options.manifest(
        task=task, engine=engine, classes=classes, settings=msgspec.to_builtins(settings), thresholds=thresholds
    )
    # The weights stay under their own licence, which Ultralytics states in the file.
    credit = options.credit or graph.session.metadata.get("license", "")[:500]
    manifest = msgspec.structs.replace(manifest, credit=credit, training={"imported": path.name})
    return seal(Bundle(manifest, members, str(path)))


def _with_deepness_entries(
    graph: Graph, described: Description, options: TrainOptions
) -> tuple[Description, TrainOptions]:
    """Take what the user left out from the metadata that QGIS's Deepness plug-in defines."""
    mean, std = (graph.numbers(f"standardization_{name}") for name in ("mean", "std"))
    if not (described.mean or described.std) and (any(mean) or set(std) - {1.0}):
        described = replace(described, mean=mean, std=std)
    resolution_cm = next((value for value in graph.numbers("resolution") if 0 < value < math.inf), None)
    return described, replace(options, gsd_mm=options.gsd_mm or (resolution_cm and 10 * resolution_cm))


def _input_settings(graph: Graph, feed: Feed, described: Description) -> classifier.ClassifierSettings:
    mean, std = _per_channel("--mean", described.mean or [0.0]), _per_channel("--std", described.std or [1.0])
    if min(std) <= 0:
        raise InputError("--std: must be above 0.")
    if (described.mean or described.std) and graph.session.input_dtype == np.uint8:
        raise graph.refusal("takes raw uint8 pixels. Leave out --mean and --std.")
    full_scale = 255 if max(*mean, *std) > 2 else 1
    mean, std = ([value / full_scale for value in values] for values in (mean, std))
    return classifier.ClassifierSettings(
        feed.width_px,
        feed.height_px,
        mean=(mean[0], mean[1], mean[2]),
        std=(std[0], std[1], std[2]),
        channels_last=feed.channels_last,
        bgr=described.bgr,
    )


def _per_channel(option: str, values: Sequence[float]) -> list[float]:
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise InputError(f"{option}: give one number, or one for each channel, such as 0.485,0.456,0.406.")
    return list(values) * (3 // len(values))


def _classes(graph: Graph, described: Description, outputs: Sequence[NDArray[Any]]) -> list[str]:
    stated = graph.names()
    if not (names := described.classes or stated):
        shapes = ", ".join(str(output.shape) for output in outputs)
        raise graph.refusal(f"gives {shapes} and names no classes. Name them in order with --classes. {KNOWN_LAYOUTS}")
    if stated and len(names) != len(stated):
        raise graph.refusal(f"has {len(stated)} classes, but --classes names {len(names)}. Name all, or leave it out.")
    if stated and list(names) != stated and sorted(names) == sorted(stated):
        raise graph.refusal(f"its classes are in the order {', '.join(stated)}. Leave out --classes.")
    return _distinct(names)


def _distinct(names: Sequence[str]) -> list[str]:
    """Add its index to a name that came before, as `crane` does in ImageNet."""
    seen: Counter[str] = Counter()
    distinct = []
    for index, name in enumerate(names):
        distinct.append(f"{name} ({index})" if seen[name] else name)
        seen[name] += 1
    return distinct
