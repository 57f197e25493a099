"""Torch networks into ONNX graphs that are checked against them, and into int8 where that pays."""

import copy
import io
import logging
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

from edge.errors import InputError
from edge.vision.model import Resources
from edge.vision.onnx.session import Session

OPSET = 17  # ONNX Runtime 1.18 and JetPack 6's TensorRT both read it
INPUT = "input"
PARITY_TOLERANCE = 1e-3  # of an output's largest magnitude
INT8_ALLOWED_LOSS = 0.01
_TIMING_ROUNDS = 9


def to_onnx(
    network: nn.Module, example: NDArray[Any], outputs: Sequence[str], free: Mapping[int, str] | None = None
) -> bytes:
    """Return the graph, after checking it against torch on `example`. `free` names input axes that take any size."""
    network = copy.deepcopy(network).cpu().eval()
    written = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but the other writes no opset below 18 and takes ten times as long.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.from_numpy(example),),
            written,
            input_names=[INPUT],
            output_names=list(outputs),
            dynamic_axes={INPUT: dict(free or {})},
            opset_version=OPSET,
            dynamo=False,
        )
    check_parity(network, written.getvalue(), example)
    return written.getvalue()


def check_parity(network: nn.Module, graph: bytes, batch: NDArray[Any]) -> float:
    """Return the largest difference between a CPU network and its graph, relative to the output's size, or refuse."""
    with torch.no_grad():
        expected = network(torch.from_numpy(batch))
    expected = [tensor.float().numpy() for tensor in (expected if isinstance(expected, tuple | list) else [expected])]
    gaps = [
        np.abs(found - wanted).max() / max(1.0, np.abs(wanted).max()) if found.shape == wanted.shape else np.inf
        for found, wanted in zip(_on_cpu(graph).run(batch), expected, strict=True)
    ]
    gap = float(np.max(gaps))
    if not gap <= PARITY_TOLERANCE:
        raise InputError(
            f"export: the ONNX graph differs from the trained network by {gap:.2g} (limit {PARITY_TOLERANCE}), "
            "so no bundle was written. Update torch and onnxruntime, then run the same command again."
        )
    return gap


def quantise(graph: bytes, batches: Iterable[NDArray[Any]], keep_float: Sequence[str] = ()) -> bytes:
    """Return the graph in int8, with ranges taken from `batches`. Nodes whose names hold a `keep_float` stay."""
    model = onnx.load_from_string(graph)
    feeds = ({INPUT: batch} for batch in batches)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, NDArray[Any]] | None:
            return next(feeds, None)

    logging.disable(logging.WARNING)  # it advises preprocessing on the root logger, which the exporter has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(graph)
            quantization.quantize_static(
                source,
                result,
                Reader(),
                per_channel=True,
                reduce_range=True,  # 7-bit weights: x86 processors without VNNI saturate on 8
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=[node.name for node in model.graph.node if any(p in node.name for p in keep_float)],
                extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
            )
            return result.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def int8_pays(
    graph: bytes, int8: bytes, example: NDArray[Any], score: Callable[[bytes], float]
) -> tuple[bool, dict[str, float]]:
    """Return whether int8 is faster on this processor and scores within 0.01 on validation, and the figures."""
    sessions = {"float": _on_cpu(graph), "int8": _on_cpu(int8)}
    figures = {"float_score": score(graph), "int8_score": score(int8), "float_ms": np.inf, "int8_ms": np.inf}
    for _ in range(_TIMING_ROUNDS):
        for name, session in sessions.items():
            start_s = time.thread_time()
            session.run(example)
            figures[f"{name}_ms"] = min(figures[f"{name}_ms"], 1000 * (time.thread_time() - start_s))
    accurate = figures["int8_score"] >= figures["float_score"] - INT8_ALLOWED_LOSS
    return accurate and figures["int8_ms"] < figures["float_ms"], figures


def _on_cpu(graph: bytes) -> Session:
    return Session(graph, Resources(provider="cpu"), "export")
