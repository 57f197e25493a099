"""Reads and rewrites ONNX graphs for the backends that need it. The usual path never loads this, nor `onnx`."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edge.inference.session import Shape

_QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
_GATES = {"Sigmoid", "HardSigmoid", "Mul"}
_MOVES = {"Concat", "Flatten", "Gather", "Identity", "Reshape", "Shape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}


class Parsed:
    """A graph whose `fixed` dimensions have their sizes, and whose hints are plain inputs with `defaults`."""

    def __init__(self, graph: bytes, fixed: Mapping[str, int]) -> None:
        self.model = onnx.load_from_string(graph)
        body, inputs = self.model.graph, {one.name for one in self.model.graph.input}
        hints = [tensor for tensor in body.initializer if tensor.name in inputs and not tensor.dims]
        self.defaults = {tensor.name: numpy_helper.to_array(tensor) for tensor in hints}
        (self.input,) = (one for one in body.input if one.name not in {tensor.name for tensor in body.initializer})
        for tensor in hints:
            body.initializer.remove(tensor)
        for side in self.input.type.tensor_type.shape.dim:
            if side.dim_param in fixed:
                side.dim_value = fixed[side.dim_param]
        self.input_shape, self.output_shapes = _shape(self.input), [_shape(one) for one in body.output]
        self.input_dtype = helper.tensor_dtype_to_np_dtype(self.input.type.tensor_type.elem_type)

    def feed(self, batch: NDArray[Any], hints: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {self.input.name: batch} | {name: hints.get(name, value) for name, value in self.defaults.items()}


def attributes(node: NodeProto) -> dict[str, Any]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}


def constants(model: onnx.ModelProto) -> dict[str, NDArray[Any]]:
    found = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            found[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type == "Identity" and node.input[0] in found:
            found[node.output[0]] = found[node.input[0]]
    return found


def element_types(model: onnx.ModelProto) -> dict[str, int]:
    body = onnx.shape_inference.infer_shapes(model).graph
    types = {one.name: one.type.tensor_type.elem_type for one in (*body.value_info, *body.input, *body.output)}
    return types | {tensor.name: tensor.data_type for tensor in body.initializer}


def signed(graph: bytes) -> bytes:
    """Return an int8 graph with signed activations. Every code and zero point moves by 128, so no value changes.

    On ARM, ONNX Runtime has its symmetric kernel for 1×1 convolutions, and for those of under 64 channels, only then.
    A graph that took a picture's bytes as its first codes takes them signed too.
    """
    model = onnx.load_from_string(graph)
    values = constants(model)
    coded = {node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for node in model.graph.node:
        zero = values.get(node.input[2]) if node.op_type in _QUANTISERS and len(node.input) > 2 else None
        if zero is not None and zero.dtype == np.uint8 and node.input[0] not in values:
            name = f"{node.output[0]}.signed"
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(zero ^ 128).view(np.int8), name))
            if node.op_type == "DequantizeLinear" and node.input[0] not in coded:  # the picture's own bytes
                model.graph.input[0].type.tensor_type.elem_type = TensorProto.INT8
            node.input[2] = name
    return _with_nodes(model, list(model.graph.node))


def with_exact_gates(graph: bytes) -> bytes:
    """Return an int8 graph that no longer rounds what only gates read, such as both halves of x * sigmoid(x).

    ONNX Runtime needs every step rounded to stay in integers. OpenVINO fuses only a gate that is not.
    """
    model = onnx.load_from_string(graph)
    values, makers = constants(model), {name: node for node in model.graph.node for name in node.output}
    readers = defaultdict(set, {one.name: {"output"} for one in model.graph.output})
    for node in model.graph.node:
        for name in node.input:
            readers[name].add(node.op_type)
    exact = {}
    for name, node in makers.items():
        rounding = makers.get(node.input[0]) if node.op_type == "DequantizeLinear" else None
        if rounding and rounding.op_type == "QuantizeLinear" and readers[name] <= _GATES:
            source, zero = makers.get(rounding.input[0]), values.get(rounding.input[-1], np.int8(0))
            # With a zero point of 0, the rounding may also stand for a ReLU.
            if source and (source.op_type in _GATES or (zero.dtype == np.uint8 and zero.all())):
                exact[name] = rounding.input[0]
    for node in model.graph.node:
        node.input[:] = [exact.get(name, name) for name in node.input]
    return _with_nodes(model, [node for node in model.graph.node if node.output[0] not in exact])


def tensorrt_faults(graph: bytes) -> list[str]:
    """Name the nodes that TensorRT refuses: uint8 other than in a cast at the graph's edge, and asymmetric int8."""
    model = onnx.load_from_string(graph)
    types, values, faults = element_types(model), constants(model), []
    edges = {one.name for one in (*model.graph.input, *model.graph.output)}
    for node in model.graph.node:
        as_bytes = {name for name in (*node.input, *node.output) if types.get(name) == TensorProto.UINT8}
        if as_bytes and not (node.op_type == "Cast" and as_bytes <= edges):
            faults.append(f"{node.op_type} {node.name} uses uint8")
        elif node.op_type in _QUANTISERS:
            zero = values.get(node.input[2]) if len(node.input) > 2 else np.int8(0)
            if zero is None or zero.dtype != np.int8 or zero.any():
                faults.append(f"{node.op_type} {node.name} is not symmetric int8")
    return faults


def bytes_at_edges(graph: bytes) -> bytes:
    """Return the graph with uint8 only as its input and outputs, if all it does with bytes is to move them about."""
    model = onnx.load_from_string(graph)
    as_bytes = {name for name, kind in element_types(model).items() if kind == TensorProto.UINT8}
    using = {node.op_type for node in model.graph.node if as_bytes.intersection((*node.input, *node.output))}
    if using <= {"Cast"} or not using <= _MOVES | {"Cast"} or not as_bytes.isdisjoint(constants(model)):
        return graph
    inputs, outputs = (
        as_bytes.intersection(one.name for one in end) for end in (model.graph.input, model.graph.output)
    )
    nodes = [helper.make_node("Cast", [name], [f"{name}.float"], to=TensorProto.FLOAT) for name in sorted(inputs)]
    for node in model.graph.node:
        narrows = node.op_type == "Cast" and node.output[0] in as_bytes
        for names in (node.input, node.output):
            names[:] = [f"{name}.float" if name in as_bytes else name for name in names]
        if narrows:
            nodes.append(helper.make_node("Cast", node.input, [f"{node.output[0]}.exact"], node.name, to=1))
            node = helper.make_node("Floor", nodes[-1].output, node.output, f"{node.name}.floor")
        nodes.append(node)
    nodes += [helper.make_node("Cast", [f"{name}.float"], [name], to=TensorProto.UINT8) for name in sorted(outputs)]
    return _with_nodes(model, nodes)


def _with_nodes(model: onnx.ModelProto, nodes: list[NodeProto]) -> bytes:
    old = model.graph
    body = helper.make_graph(nodes, old.name, old.input, old.output, old.initializer)  # the inner types are dropped
    model.graph.CopyFrom(body)
    return model.SerializeToString()


def _shape(value: onnx.ValueInfoProto) -> Shape:
    return tuple(side.dim_value or side.dim_param or None for side in value.type.tensor_type.shape.dim)
