"""Takes out of each convolution's bias the mean error that rounding its weights will add (Nagel and others 2019)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edge.inference.onnx_runtime import cpu_session

WEIGHT_STEPS = 64  # on each side of zero, for weights of 7 bits


def correct_biases(model: onnx.ModelProto, batches: Sequence[NDArray[Any]], keep_float: Sequence[str]) -> None:
    """`keep_float` names the nodes that will not be rounded."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    uses = [name for node in model.graph.node for name in node.input]
    nodes = [
        node
        for node in model.graph.node
        if node.op_type == "Conv" and node.name not in keep_float and len(node.input) == 3
        if node.input[1] in stored and node.input[2] in stored and uses.count(node.input[2]) == 1
    ]
    for node, mean in zip(nodes, _channel_means(model, [node.input[0] for node in nodes], batches), strict=True):
        weights, bias = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
        step = np.maximum(np.abs(weights).max((1, 2, 3), keepdims=True), 1e-12) / WEIGHT_STEPS
        lost = (weights - step * np.round(weights / step)).sum((2, 3))
        groups = mean.reshape(-1, 1, weights.shape[1])
        shift = (lost.reshape(len(groups), -1, weights.shape[1]) * groups).sum(2).ravel()
        stored[node.input[2]].CopyFrom(numpy_helper.from_array((bias + shift).astype(bias.dtype), node.input[2]))


def _channel_means(model: onnx.ModelProto, names: Sequence[str], batches: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    if not names:
        return []
    probed = onnx.load_from_string(model.SerializeToString())
    outputs = [f"mean of input {at}" for at in range(len(names))]
    for name, output in zip(names, outputs, strict=True):
        probed.graph.node.append(helper.make_node("GlobalAveragePool", [name], [output]))
        probed.graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None))
    session = cpu_session(probed.SerializeToString(), 1)
    means = [session.run(outputs, {session.get_inputs()[0].name: batch}) for batch in batches]
    return [np.concatenate(column).mean(0).ravel() for column in zip(*means, strict=True)]
