"""An ONNX graph that is being rewritten: nodes are looked up by what they make, and replaced by making that anew."""

import itertools
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper


class Layer(NamedTuple):
    source: str
    weights: NDArray[Any]
    bias: NDArray[Any]
    given: dict[str, Any]  # the node's attributes


class Editor:
    def __init__(self, content: bytes, input_shape: tuple[int, ...]) -> None:
        self._model = model = onnx.load_from_string(content)
        graph = model.graph
        self.opset = opset_of(model)
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        (given,) = (one for one in graph.input if one.name not in self._weights)
        self.input = helper.make_tensor_value_info(given.name, given.type.tensor_type.elem_type, input_shape)
        given.CopyFrom(self.input)
        graph.ClearField("value_info")
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
        shapes = {one.name: [side.dim_value for side in one.type.tensor_type.shape.dim] for one in inferred}
        self.shapes = {name: shape for name, shape in shapes.items() if shape and all(shape)}
        self._makers = {name: node for node in graph.node for name in node.output if name}
        self._defaults: dict[str, onnx.ValueInfoProto] = {}
        taken = {*self._makers, *self._weights, given.name}
        self._names = (name for number in itertools.count() if (name := f"rewritten{number}") not in taken)

    def nodes(self, operator: str | None = None) -> list[NodeProto]:
        """Return the nodes that the outputs depend on, each after those that it reads."""
        sources: dict[str, list[str]] = {}
        pending = [output.name for output in self._model.graph.output]
        while pending:
            if (name := pending.pop()) in self._makers and name not in sources:
                sources[name] = list(_reads(self._makers[name]))
                pending += sources[name]
        order = (self._makers[name] for name in TopologicalSorter(sources).static_order() if name in sources)
        return [node for node in {id(node): node for node in order}.values() if operator in (None, node.op_type)]

    def maker(self, name: str, operator: str) -> NodeProto | None:
        node = self._makers.get(name)
        return node if node and node.op_type == operator and not node.domain else None

    def readers(self, name: str) -> list[NodeProto]:
        return [node for node in self.nodes() if name in _reads(node)]

    def convolution(self, name: str) -> Layer | None:
        """Return what makes a tensor, if that is a plain convolution over two axes."""
        node = self.maker(name, "Conv")
        if not node or len(node.input) != 3 or not self._weights.keys() >= set(node.input[1:]):
            return None
        weights, bias = (numpy_helper.to_array(self._weights[name]) for name in node.input[1:])
        given = attributes(node)
        plain = given.get("group", 1) == max(given.get("dilations", [1])) == 1
        plain &= given.get("auto_pad", b"NOTSET") == b"NOTSET" and weights.ndim == 4 and weights.dtype == np.float32
        return Layer(node.input[0], weights, bias, given) if plain else None

    def grid_convolution(self, name: str) -> Layer | None:
        """Return the plain convolution that makes a tensor, if its kernel is square and centred on every cell."""
        if not (layer := self.convolution(name)):
            return None
        side = layer.weights.shape[2]
        spans = {layer.weights.shape[3], *(2 * pad + 1 for pad in layer.given.get("pads", [0]))}
        return layer if spans == {side} and max(layer.given.get("strides", [1])) == 1 else None

    def before_silu(self, name: str) -> str:
        """Return x if this tensor is x * sigmoid(x), or else the empty name, which nothing makes."""
        product = self.maker(name, "Mul")
        gate = product and self.maker(product.input[1], "Sigmoid")
        return gate.input[0] if product and gate and gate.input[0] == product.input[0] else ""

    def make(self, operator: str, *inputs: str | NDArray[Any], out: str | None = None, **given: Any) -> str:
        """Add a node and return its output's name. With `out`, it takes the place of the one that made that tensor."""
        out = out or next(self._names)
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self._makers[out] = helper.make_node(operator, names, [out], out, **given)
        return out

    def default(self, name: str, value: float) -> str:
        """Add a number that each run may replace, and return its name."""
        self._weights[name] = numpy_helper.from_array(np.array(value, np.float32), name)
        self._defaults[name] = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ())
        return name

    def silu(self, name: str, out: str | None = None) -> str:
        return self.make("Mul", name, self.make("Sigmoid", name), out=out)

    def finished(self) -> bytes:
        nodes, model = self.nodes(), self._model
        used = {name for node in nodes for name in _reads(node)} | {output.name for output in model.graph.output}
        weights = [tensor for name, tensor in self._weights.items() if name in used]
        inputs = [self.input, *self._defaults.values()]
        graph = helper.make_graph(nodes, model.graph.name, inputs, model.graph.output, weights)
        versions = {"opset_imports": model.opset_import, "ir_version": max(model.ir_version, 4)}
        return helper.make_model(graph, functions=model.functions, **versions).SerializeToString()

    def _constant(self, array: NDArray[Any]) -> str:
        name = next(self._names)
        self._weights[name] = numpy_helper.from_array(array, name)
        return name


def opset_of(model: onnx.ModelProto) -> int:
    return max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)


def integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def attributes(node: NodeProto) -> dict[str, Any]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}


def _reads(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for entry in node.attribute:
        for inner in entry.g.node:
            yield from _reads(inner)
