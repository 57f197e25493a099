"""Recognising a plain classification or segmentation graph."""

from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.vision.classification.classifier import ClassifierSettings
from edge.vision.segmentation.imported import PlainMaskSettings
from export.imports.graph import KNOWN_LAYOUTS, Graph

_ROUNDING = 0.01


def is_class_scores(output: NDArray[Any]) -> bool:
    return output.ndim <= 2 or (output.ndim == 4 and output.shape[2:] == (1, 1))


def is_per_pixel(output: NDArray[Any], feed: ClassifierSettings) -> bool:
    return output.ndim == 4 or output.shape[1:] == (feed.height_px, feed.width_px)


def class_settings(
    graph: Graph, feed: ClassifierSettings, output: NDArray[Any], class_count: int
) -> ClassifierSettings:
    if output.dtype.kind != "f" or output.size < 2 or (output.ndim > 1 and len(output) > 1):
        raise graph.refusal(f"unknown layout: it gives {output.dtype} of shape {output.shape}. {KNOWN_LAYOUTS}")
    if output.size != class_count:
        raise _miscount(graph, output.size, class_count)
    fit = "crop" if graph.entry("task") == "classify" else "stretch"  # as Ultralytics trains its classifiers
    return msgspec.structs.replace(feed, fit=fit, output=_meaning(output.reshape(-1, 1)))


def mask_settings(graph: Graph, feed: ClassifierSettings, output: NDArray[Any], class_count: int) -> PlainMaskSettings:
    planes, answer = output.reshape(-1, *output.shape[-2:]), "planes"
    if output.ndim == 4 and output.shape[3] in (1, class_count) and _stride(feed, output.shape[1:3]):
        planes, answer = np.moveaxis(output[0], -1, 0), "interleaved"
    if not (stride := _stride(feed, planes.shape[1:])):
        raise graph.refusal(
            f"unknown layout: an output of shape {output.shape} is no even grid over its "
            f"{feed.width_px}x{feed.height_px} input. {KNOWN_LAYOUTS}"
        )
    if output.dtype.kind != "f":
        if len(planes) > 1 or answer == "interleaved":
            raise graph.refusal(f"unknown layout: it gives {output.dtype} of shape {output.shape}. {KNOWN_LAYOUTS}")
        if planes.max() >= class_count:
            raise _miscount(graph, int(planes.max()) + 1, class_count)
        answer = "indices"
    elif max(len(planes), 2) != class_count:
        raise _miscount(graph, max(len(planes), 2), class_count)
    fields = {**msgspec.structs.asdict(feed), "output": _meaning(planes), "stride": stride, "answer": answer}
    return PlainMaskSettings(**fields)


def _stride(feed: ClassifierSettings, cells: tuple[int, ...]) -> int | None:
    stride = feed.width_px // max(cells[1], 1)
    return stride if (cells[0] * stride, cells[1] * stride) == (feed.height_px, feed.width_px) else None


def _meaning(by_class: NDArray[Any]) -> Literal["logits", "probabilities"]:
    in_range = by_class.min() >= 0 and by_class.max() <= 1
    # A few logits can lie between 0 and 1 by chance, but not those of a whole picture.
    adds_up = by_class[0].size > 1 or abs(by_class.sum() - 1) < _ROUNDING
    return "probabilities" if in_range and adds_up else "logits"


def _miscount(graph: Graph, given: int, named: int) -> Exception:
    return graph.refusal(f"it scores {given} classes, but {named} are named. Give all of them, in order, to --classes.")
