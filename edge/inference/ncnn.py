"""ncnn for a float graph's convolutions and what lies between them, and ONNX Runtime for the rest.

The graph is translated as it is opened, so any bundle can use it, and no converter has to be installed.
"""

import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ncnn
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from edge.inference.onnx_graph import Parsed, attributes, constants, element_types
from edge.inference.onnx_runtime import cpu_session

Arrays = Mapping[str, NDArray[Any]]
Stage = Callable[[Arrays], list[NDArray[Any]]]
_REPEATING = (b"nearest", b"asymmetric", b"floor")  # the one way of resizing to the nearest that is ncnn's too


class Layer(NamedTuple):
    """In the terms of ncnn's operator table: a type, and parameters by number."""

    kind: str
    parameters: dict[int, Any]
    weights: bytes = b""


Row = tuple[Layer, list[str], list[str]]  # with the tensors that it reads and makes


class Ncnn:
    """Runs stages in order. The even ones are ONNX Runtime's, and the odd ones ncnn's."""

    def __init__(self, graph: bytes, provider: str, threads: int, fixed: Mapping[str, int]) -> None:
        self._graph = parsed = Parsed(graph, fixed)
        self.input_shape, self.input_dtype = parsed.input_shape, parsed.input_dtype
        self.output_shapes, self._outputs = parsed.output_shapes, [one.name for one in parsed.model.graph.output]
        values, types = constants(parsed.model), element_types(parsed.model)
        nodes = [node for node in parsed.model.graph.node if node.output[0] not in values]
        stage_of, layers, stages = dict[str, int](), {}, defaultdict(list)
        for node in nodes:
            sources = [stage_of.get(name, 0) for name in node.input if name and name not in values]
            follows = node.op_type == "Conv" or (sources and all(stage % 2 for stage in sources))
            layer = layers[node.output[0]] = _layer(node, values) if follows else None
            stage = max(sources, default=0)
            stage += stage % 2 != bool(layer)
            stage_of |= dict.fromkeys(node.output, stage)
            stages[stage].append(node)
        self.placement = Counter(provider if layer else "cpu" for layer in layers.values())
        if not self.placement[provider]:
            raise RuntimeError("it has no float convolution.")
        self._stages: list[tuple[Stage, list[str], list[str]]] = []
        for stage, own in sorted(stages.items()):
            read = [name for node in own for name in node.input if name and name not in values]
            wanted = {*self._outputs, *(n for node in nodes if stage_of[node.output[0]] > stage for n in node.input)}
            inputs = list(dict.fromkeys(name for name in read if stage_of.get(name) != stage))
            outputs = [name for node in own for name in node.output if name in wanted]
            if stage % 2:
                run = _network([(node, layers[node.output[0]]) for node in own], values, inputs, outputs, threads)
            else:
                ends = [[helper.make_tensor_value_info(n, types[n], None) for n in end] for end in (inputs, outputs)]
                run = _remainder(own, values, ends, parsed.model, threads)
            self._stages.append((run, inputs, outputs))

    def run(self, batch: NDArray[Any], hints: Arrays) -> list[NDArray[Any]]:
        made = self._graph.feed(batch, hints)
        for run, inputs, outputs in self._stages:
            made.update(zip(outputs, run({name: made[name] for name in inputs}), strict=True))
        return [made[name] for name in self._outputs]


def _layer(node: NodeProto, values: Arrays) -> Layer | None:
    """Return ncnn's form of a node on (1, channels, height, width), if it has one."""
    given, known = attributes(node), [values.get(name) for name in node.input]
    if node.domain or given.get("auto_pad", b"NOTSET") != b"NOTSET":
        return None
    dilation, stride, pads = given.get("dilations", (1, 1)), given.get("strides", (1, 1)), given.get("pads", (0,) * 4)
    match node.op_type, known:
        case "Conv", [None, np.ndarray(ndim=4) as kernels, *bias] if kernels.dtype == np.float32:
            if any(one is None for one in bias):
                return None
            sizes = {0: len(kernels), 1: kernels.shape[3], 11: kernels.shape[2], 5: len(bias), 6: kernels.size}
            steps = {2: dilation[1], 12: dilation[0], 3: stride[1], 13: stride[0], 7: given.get("group", 1)}
            weights = bytes(4) + b"".join(np.asarray(one).tobytes() for one in (kernels, *bias))  # 0 means float32
            padding = dict(zip((14, 4, 16, 15), pads, strict=True))
            return Layer("ConvolutionDepthWise" if steps[7] > 1 else "Convolution", sizes | steps | padding, weights)
        case "MaxPool", [None] if len(node.output) == 1 and max(dilation) == 1 and not given.get("ceil_mode"):
            sizes = dict(zip((11, 1, 12, 2, 13, 3, 15, 14), (*given["kernel_shape"], *stride, *pads), strict=True))
            return Layer("Pooling", sizes | {5: 1})
        case "Relu" | "Sigmoid", _:
            return Layer({"Relu": "ReLU"}.get(node.op_type, node.op_type), {})
        case "HardSwish", _:
            return Layer("HardSwish", {0: 1 / 6, 1: 0.5})
        case "Add" | "Mul", [None, None]:
            return Layer("BinaryOp", {0: 0 if node.op_type == "Add" else 2})
        case "Concat", _ if given["axis"] == 1 and all(one is None for one in known):
            return Layer("Concat", {0: 0})
        case "Split", [None, np.ndarray() as sizes] if given.get("axis") == 1:
            return Layer("Slice", {-23300: ",".join(map(str, (len(sizes), *sizes))), 1: 0})
        case "Resize", [None, _, np.ndarray() as scales] if (scales % 1 == 0).all() and (scales[:2] == 1).all():
            how = (given.get("mode", b"nearest"), given.get("coordinate_transformation_mode", b"half_pixel"))
            if how == (b"linear", b"half_pixel") or (*how, given.get("nearest_mode")) == _REPEATING:
                return Layer("Interp", {0: 2 if how[0] == b"linear" else 1, 1: float(scales[2]), 2: float(scales[3])})
    return None


def _network(
    layers: Sequence[tuple[NodeProto, Any]], values: Arrays, inputs: list[str], outputs: list[str], threads: int
) -> Stage:
    """Write the layers as ncnn's two files. It lets a blob be read once, so others are split first."""
    rows: list[Row] = [(Layer("Input", {}), [], [name]) for name in inputs]
    rows += [(layer, [n for n in node.input if n and n not in values], list(node.output)) for node, layer in layers]
    rows, numbers = _fused(rows, outputs), map(str, itertools.count())
    reads = Counter([*outputs, *(name for _, sources, _ in rows for name in sources)])
    lines, copies, entries = list[str](), dict[str, list[str]](), []

    def write(layer: Layer, sources: list[str], count: int) -> list[str]:
        blobs = list(itertools.islice(numbers, count))
        settings = (f"{key}={value}" for key, value in layer.parameters.items())
        lines.append(" ".join(map(str, (layer.kind, len(lines), len(sources), count, *sources, *blobs, *settings))))
        return blobs

    for layer, sources, made in rows:
        blobs = write(layer, [copies[name].pop() for name in sources], len(made))
        entries += blobs * (layer.kind == "Input")
        for name, blob in zip(made, blobs, strict=True):
            copies[name] = write(Layer("Split", {}), [blob], reads[name]) if reads[name] > 1 else [blob]
    net = ncnn.Net()
    net.opt.num_threads, net.opt.openmp_blocktime = threads, 0  # idle threads must not spin
    with tempfile.TemporaryDirectory() as folder:
        structure, weights = Path(folder, "param"), Path(folder, "bin")
        structure.write_text("\n".join(["7767517", f"{len(lines)} {next(numbers)}", *lines, ""]))
        weights.write_bytes(b"".join(layer.weights for layer, _, _ in rows))
        if net.load_param(str(structure)) or net.load_model(str(weights)):
            raise RuntimeError("its layers did not load.")

    def run(feed: Arrays) -> list[NDArray[Any]]:
        with net.create_extractor() as extractor:
            for blob, (planes,) in zip(entries, feed.values(), strict=True):
                planes = np.ascontiguousarray(planes)
                extractor.input(blob, ncnn.Mat(planes).clone())  # the copy aligns each channel
            results = [extractor.extract(copies[name][0]) for name in outputs]
            if any(status for status, _ in results):
                raise RuntimeError("a layer failed.")
            return [np.array(planes)[None] for _, planes in results]

    return run


def _fused(rows: list[Row], outputs: list[str]) -> list[Row]:
    """Put a ReLU inside its convolution, and make x * sigmoid(x) one layer."""
    reads, kept = Counter([*outputs, *(name for _, sources, _ in rows for name in sources)]), dict[str, Row]()
    for layer, sources, made in rows:
        last = kept.get(sources[-1]) if sources and reads[sources[-1]] == 1 else None
        if last and layer.kind == "ReLU" and last[0].kind.startswith("Convolution"):
            del kept[sources[-1]]
            layer, sources = last[0]._replace(parameters=last[0].parameters | {9: 1}), last[1]
        elif last and layer == Layer("BinaryOp", {0: 2}) and (last[0].kind, last[1]) == ("Sigmoid", sources[:1]):
            del kept[sources[-1]]
            layer, sources = Layer("Swish", {}), last[1]
        kept[made[0]] = (layer, sources, made)
    return list(kept.values())


def _remainder(nodes: list[NodeProto], values: Arrays, ends: list[Any], model: onnx.ModelProto, threads: int) -> Stage:
    used = {name for node in nodes for name in node.input}.intersection(values)
    body = helper.make_graph(nodes, "stage", *ends, [numpy_helper.from_array(values[n], n) for n in used])
    stage = helper.make_model(body, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4))
    session = cpu_session(stage.SerializeToString(), threads)
    return lambda feed: session.run(None, feed)
