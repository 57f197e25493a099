"""Whether an imported graph can find anything at all. One that cannot would map a weedy field as clean."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from edge.vision.classification.classifier import ClassifierSettings
from edge.vision.detection.model import USUAL_THRESHOLD
from export.imports.graph import Graph
from export.sealing import draw_check_picture

COARSEST_STEP = 0.1  # between two values that a score can take
SQUASHING = {"Sigmoid", "QLinearSigmoid", "Softmax", "QLinearSoftmax"}
JOINING = {"Concat", "QLinearConcat"}
# These hand on values of their first input, at most rounded.
MOVING = {
    *("Cast", "Compress", "DequantizeLinear", "Flatten", "Gather", "GatherElements", "GatherND", "Identity"),
    *("QuantizeLinear", "ReduceMax", "Reshape", "Slice", "Split", "Squeeze", "TopK", "Transpose", "Unsqueeze"),
}
ADVICE = "Export the float model; `--int8` can then quantise it safely."


def require_live(
    graph: Graph, feed: ClassifierSettings, scores_of: Callable[[Sequence[NDArray[Any]]], NDArray[Any]] | None
) -> None:
    """`scores_of` picks the scores out of the outputs, unless the graph has already dropped the low ones."""
    ranges = _score_ranges(onnx.load_from_string(graph.content).graph)
    if ranges and all(step > COARSEST_STEP or highest < USUAL_THRESHOLD for step, highest in ranges):
        step, highest = ranges[0]
        cause = f"in steps of {step:.3g}" if step > COARSEST_STEP else f"to at most {highest:.3g}"
        raise graph.refusal(f"its scores are quantised {cause}, so it would find nothing. {ADVICE}")
    # Soundly quantised scores may well be zero on pictures of nothing that the model knows.
    if scores_of is None or any(step for step, _ in ranges):
        return
    first = scores_of(graph.answer(feed))
    if first.ndim == 2 and len(first) > 1 and first.max() >= USUAL_THRESHOLD:  # a detector's, that has found something
        return
    if all(np.array_equal(first, scores_of(graph.answer(feed, picture))) for picture in _test_pictures()):
        raise graph.refusal(f"gives the same scores whatever it is shown, so it would find nothing. {ADVICE}")


def _test_pictures() -> list[NDArray[np.uint8]]:
    """Return noise, and blocks of strong colours."""
    rgb = draw_check_picture()
    blocks = np.random.default_rng(0).integers(0, 2, (6, 8, 3), np.uint8).repeat(32, 0).repeat(32, 1) * np.uint8(255)
    return [np.random.default_rng(0).integers(0, 256, rgb.shape, np.uint8), blocks, rgb * 0]


def _score_ranges(graph: onnx.GraphProto) -> list[tuple[float, float]]:
    """Follow the first output back to each sigmoid; return the coarsest step and the lowest ceiling on the way."""
    makers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    ranges, visited, waiting = [], set(), [(graph.output[0].name, 0.0, math.inf)]
    while waiting:
        name, step, highest = state = waiting.pop()
        if state in visited or (node := makers.get(name)) is None:
            continue
        visited.add(state)
        if node.op_type == "DequantizeLinear" and constants.keys() >= set(node.input[1:]):
            scale, *zero = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
            if scale.size == 1 and all(point.dtype.kind in "iu" for point in zero):
                levels = np.iinfo(zero[0].dtype).max - zero[0].item() if zero else 255
                step, highest = max(step, scale.item()), min(highest, levels * scale.item())
        if node.op_type in SQUASHING:
            ranges.append((step, highest))
        elif node.op_type in JOINING | MOVING:
            waiting += [(source, step, highest) for source in node.input[: None if node.op_type in JOINING else 1]]
    return ranges
