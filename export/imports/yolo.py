"""Recognising a YOLO export. Shapes alone can mislead, so the values must also look like boxes and scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from edge.vision.detection.layouts import as_table, layouts_that_fit
from edge.vision.detection.settings import ALIGN_PX, FIT_SHARE, DetectorSettings, Layout
from export.imports.graph import KNOWN_LAYOUTS, Feed, Graph

# Labelling services export photos at this size whatever a model then shrinks them to, so they are whole pictures.
LEAST_FIT_PX = 640
_LEAST_SPREAD_PX = 10  # shares of the picture, or offsets within a cell, stay below this
_ROUNDING = 1e-3


def has_masks(outputs: Sequence[NDArray[Any]]) -> bool:
    return len(outputs) == 2 and outputs[1].ndim == 4


def is_box_rows(output: NDArray[Any]) -> bool:
    """YOLOv7's --end2end gives a row for each box found: the picture's number, corners, class and score."""
    if output.ndim != 2 or output.shape[1] != 7 or output[:, 0].any() or (output[:, 5] % 1).any():
        return False
    return len(output) != 1 or output[0, 1:5].max() > 1  # one row could be a classifier's seven probabilities


def as_end2end(content: bytes) -> bytes:
    """Return such a graph with its rows in the layout that other exports with built-in suppression have."""
    model = onnx.load_from_string(content)
    graph, rows = model.graph, model.graph.output[0]
    for name, values in {"end2end_columns": [1, 2, 3, 4, 6, 5], "end2end_shape": [1, -1, 6]}.items():
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(values, np.int64), name))
    graph.node.append(onnx.helper.make_node("Gather", [rows.name, "end2end_columns"], ["end2end_rows"], axis=1))
    graph.node.append(onnx.helper.make_node("Reshape", ["end2end_rows", "end2end_shape"], ["end2end"]))
    rows.CopyFrom(onnx.helper.make_tensor_value_info("end2end", rows.type.tensor_type.elem_type, (1, None, 6)))
    return model.SerializeToString()


def raw_scores(outputs: Sequence[NDArray[Any]], layout: Layout, class_count: int) -> NDArray[Any]:
    return _scores(as_table(outputs[0], layout), layout, class_count)


def _scores(table: NDArray[Any], layout: Layout, class_count: int) -> NDArray[Any]:
    return table[:, 4 : {"v5": 5 + class_count, "v8": 4 + class_count, "end2end": 5}[layout]]


def yolo_settings(graph: Graph, feed: Feed, outputs: Sequence[NDArray[Any]], class_count: int) -> DetectorSettings:
    if feed.channels_last or graph.session.input_dtype == np.uint8 or min(feed.width_px, feed.height_px) < ALIGN_PX:
        shape = f"{graph.session.input_dtype} of shape {graph.session.input_shape}"
        raise graph.refusal(f"takes {shape}, where a YOLO takes floats of (1, 3, height, width). {KNOWN_LAYOUTS}")
    layout = _layout(graph, outputs, class_count)
    return DetectorSettings(
        layout=layout,
        overlap=0.45 if layout == "v5" else 0.7,  # each project's own default
        width_px=feed.width_px,
        height_px=feed.height_px,
        fit_px=max(LEAST_FIT_PX, round(FIT_SHARE * max(feed.width_px, feed.height_px))),
        dimensions=feed.dimensions,
    )


def _layout(graph: Graph, outputs: Sequence[NDArray[Any]], class_count: int) -> Layout:
    shapes = [output.shape for output in outputs]
    fitting = layouts_that_fit(shapes, class_count, has_masks(outputs))
    if not fitting:
        given = ", ".join(map(str, shapes))
        raise graph.refusal(f"unknown layout: no YOLO with {class_count} classes gives {given}. {KNOWN_LAYOUTS}")
    faults = {layout: _fault(as_table(outputs[0], layout), layout, class_count) for layout in fitting}
    sound = [layout for layout in fitting if faults[layout] is None]
    if not sound:
        raise graph.refusal(f"unknown layout: shaped like a YOLO, but {faults[fitting[-1]]}. {KNOWN_LAYOUTS}")
    # A v5 model of one class is as wide as an NMS-free one, but never gives only corners and class numbers.
    # The `end2end` entry cannot settle it: it is False in exports that hold their own suppression.
    return sound[-1]


def _fault(table: NDArray[Any], layout: Layout, class_count: int) -> str | None:
    scores = _scores(table, layout, class_count)
    if table.dtype.kind != "f" or ((scores < -_ROUNDING) | (scores > 1 + _ROUNDING)).any():
        return "its scores are not between 0 and 1"
    if 0 < np.abs(table[:, :4]).max(initial=0) < _LEAST_SPREAD_PX:
        return "its boxes are not in pixels"
    if layout == "end2end":
        if not np.isin(table[:, 5], np.arange(class_count)).all():
            return f"its last column is not a class from 0 to {class_count - 1}"
        if (table[:, 2:4] < table[:, :2]).any(1).sum() > len(table) / 2:
            return "its boxes are not corners"
    return None
