"""Rewrites of a YOLO's body that give the same numbers, up to rounding, with less copying and arithmetic."""

from functools import reduce
from itertools import accumulate

import numpy as np
from onnx import TensorProto, helper

from export.imports.editing import Editor, attributes


def take_raw_pixels(graph: Editor) -> None:
    """Feed the first convolution rows of RGB bytes as one plane, with a kernel and a stride three times as wide."""
    name, readers = graph.input.name, graph.readers(graph.input.name)
    if len(readers) != 1 or not (found := graph.convolution(readers[0].output[0])):
        return
    node, weights, bias = found
    _, _, height, width = (side.dim_value for side in graph.input.type.tensor_type.shape.dim)
    graph.input = helper.make_tensor_value_info(name, TensorProto.UINT8, (1, 1, height, 3 * width))
    graph.make(
        "Conv",
        graph.make("Cast", name, to=TensorProto.FLOAT),
        weights.transpose(0, 2, 3, 1).reshape(len(weights), 1, weights.shape[2], -1) / np.float32(255),
        bias,
        out=node.output[0],
        strides=np.multiply(attributes(node).get("strides", 1), (1, 3)).tolist(),
        pads=np.multiply(attributes(node).get("pads", 0), (1, 3, 1, 3)).tolist(),
    )


def convolve_instead_of_splitting(graph: Editor) -> None:
    """Give each part of a split its own convolution. Splitting leaves ONNX Runtime's blocked layout and returns."""
    for split in graph.nodes("Split"):
        found = graph.convolution(graph.before_silu(split.input[0]) or "")
        if found and attributes(split).get("axis") == 1 and graph.shapes.keys() >= set(split.output):
            node, weights, bias = found
            ends = list(accumulate(graph.shapes[part][1] for part in split.output))
            for part, *own in zip(split.output, np.split(weights, ends), np.split(bias, ends), strict=False):
                graph.silu(graph.make("Conv", node.input[0], *own, **attributes(node)), out=part)


def add_instead_of_joining(graph: Editor) -> None:
    """Turn a 1x1 convolution of joined tensors into a sum over them, and convolve an enlarged one while it is small."""
    for name in [node.output[0] for node in graph.nodes("Conv")]:
        if not (found := graph.convolution(name)):
            continue
        node, weights, bias = found
        joined, given = graph.maker(node.input[0], "Concat"), attributes(node)
        pointwise = max([*weights.shape[2:], *given.get("strides", [])]) == 1 and not any(given.get("pads", []))
        if not (pointwise and joined and attributes(joined)["axis"] == 1 and graph.shapes.keys() >= set(joined.input)):
            continue
        ends, terms = list(accumulate(graph.shapes[part][1] for part in joined.input)), []
        for part, own in zip(joined.input, np.split(weights, ends, 1), strict=False):
            terms.append(_pointwise(graph, part, own, np.zeros_like(bias) if terms else bias))
        graph.make("Identity", reduce(lambda total, term: graph.make("Add", term, total), terms), out=name)


def _pointwise(graph: Editor, part: str, *weights_and_bias: np.ndarray) -> str:
    resize = graph.maker(part, "Resize")
    # With four inputs it is given sizes, which name the old number of channels, in place of scales.
    if resize and len(resize.input) == 3 and attributes(resize).get("mode", b"nearest") == b"nearest":
        small = graph.make("Conv", resize.input[0], *weights_and_bias)
        return graph.make("Resize", small, *resize.input[1:], **attributes(resize))
    return graph.make("Conv", part, *weights_and_bias)
