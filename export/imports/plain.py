"""Recognising a plain classification or segmentation graph."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.vision.classification.classifier import ClassifierSettings
from edge.vision.segmentation.imported import PlainMaskSettings
from export.imports.graph import KNOWN_LAYOUTS, Graph

_ROUNDING = 0.01
_FINEST_GRID_PX = 8  # a YOLO's
_BOX_VALUES = 5  # centre, size and objectness


def is_class_scores(output: NDArray[Any]) -> bool:
    return output.ndim <= 2 or (output.ndim == 4 and output.shape[2:] == (1, 1))


def is_per_pixel(output: NDArray[Any], feed: ClassifierSettings) -> bool:
    return output.ndim == 4 or output.shape[1:] == (feed.height_px, feed.width_px)


def refuse_raw_grid(graph: Graph, feed: ClassifierSettings, outputs: Sequence[NDArray[Any]], class_count: int) -> None:
    """Refuse a detector's undecoded head, which is shaped like a coarse mask. A count of 0 is not known."""
    first = outputs[0]
    if first.ndim == 5:  # (1, anchors, rows, columns, values)
        planes = first[0, 0].transpose(2, 0, 1)
    elif first.ndim == 4 and first.dtype.kind == "f" and not is_class_scores(first):
        planes = first[0] if _stride(feed, first.shape[2:]) else first[0].transpose(2, 0, 1)
    else:
        return
    if (_stride(feed, planes.shape[1:]) or 0) < _FINEST_GRID_PX or len(planes) < _BOX_VALUES:
        return
    # With anchors; without them; and with each side as 16 bins, as in YOLOv8.
    counts = {anchors * (_BOX_VALUES + class_count) for anchors in (1, 3, 5)} | {4 + class_count, 64 + class_count}
    unshared = planes.min() >= 0 and planes.max() <= 1 and abs(planes.sum(0).mean() - 1) > 0.1
    levels = len({output.shape for output in outputs if output.ndim == first.ndim})
    if first.ndim == 5 or (class_count and len(planes) in counts) or (unshared and len(planes) > 5) or levels > 2:
        raise graph.refusal(
            f"gives {len(planes)} values in each cell of a {planes.shape[2]}x{planes.shape[1]} grid. Classes + 5 "
            "channels, or the like, looks like a raw detector grid, which is not read. Export it with its boxes "
            "decoded, as `yolo export` or YOLOv7's --grid does."
        )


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
