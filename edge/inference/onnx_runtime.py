"""ONNX Runtime: on the processor, or on an NVIDIA GPU through CUDA or TensorRT."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge.files import cache_folder

# Each hands the operators that it lacks to those after it.
PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_FATAL_ONLY = 4  # errors reach the user as exceptions, so the library need not print them as well


class OnnxRuntime:
    """A GPU runs a graph of fixed shape once here, so that TensorRT builds its engine on the ground."""

    def __init__(self, graph: bytes, provider: str, threads: int, fixed: Mapping[str, int]) -> None:
        options = _options(threads, fixed)
        if provider == "tensorrt":
            from edge.inference.onnx_graph import bytes_at_edges, tensorrt_faults

            if faults := tensorrt_faults(graph := bytes_at_edges(graph)):  # older bundles move bytes about
                raise RuntimeError(f"{faults[0]}. Export or import it again.")
        # A provider that is registered may still take no node. Only a profile of the first run tells.
        self._profiles = [] if provider == "cpu" else [tempfile.TemporaryDirectory(prefix="spotwing-")]
        for folder in self._profiles:
            options.enable_profiling, options.profile_file_prefix = True, f"{folder.name}/nodes"
        self._provider, self.placement = provider, Counter[str]()
        names = list(PROVIDERS)[list(PROVIDERS).index(provider) :]
        providers = [(PROVIDERS[name], _provider_options(name, graph, fixed)) for name in names]
        session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
        session.disable_fallback()  # older versions ignore the argument
        if session.get_providers()[0] != PROVIDERS[provider]:
            raise RuntimeError("its libraries did not load. Check the CUDA, cuDNN and TensorRT versions.")
        if len(session.get_inputs()) != 1:
            raise RuntimeError(f"it takes {len(session.get_inputs())} inputs. Export it with a single one.")
        (given,) = session.get_inputs()
        self._session, self._input_name, self.input_shape = session, given.name, tuple(given.shape)
        self._defaults = {default.name for default in session.get_overridable_initializers()}
        element = given.type.removeprefix("tensor(").removesuffix(")")
        self.input_dtype = np.dtype("float32" if element == "float" else element)
        self.output_shapes = [tuple(output.shape) for output in session.get_outputs()]
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        is_fixed = all(isinstance(size, int) for size in given.shape)
        if provider == "tensorrt" and not is_fixed:
            raise RuntimeError("its input has no fixed shape, so engines would be built in flight.")
        if provider != "cpu" and is_fixed:
            self.run(np.zeros(given.shape, self.input_dtype), {})

    def run(self, batch: NDArray[Any], hints: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        feed = {name: value for name, value in hints.items() if name in self._defaults}
        outputs = self._session.run(None, {self._input_name: batch, **feed})
        if self._profiles:
            with suppress(IndexError), self._profiles.pop():  # another thread may have been first
                self._read_placement(Path(self._session.end_profiling()))
        return outputs

    def _read_placement(self, profile: Path) -> None:
        events = json.loads(profile.read_bytes())
        places = {event["name"]: event["args"]["provider"] for event in events if "provider" in event.get("args", {})}
        short = {full_name: name for name, full_name in PROVIDERS.items()}
        self.placement = Counter(short.get(place, place) for place in places.values())
        if not self.placement[self._provider]:
            raise RuntimeError(f"it took none of the nodes, which ran on {', '.join(self.placement)}.")


def has_provider(provider: str) -> bool:
    return PROVIDERS[provider] in onnxruntime.get_available_providers()


def cpu_session(graph: bytes, threads: int) -> Any:
    return onnxruntime.InferenceSession(graph, _options(threads, {}), [PROVIDERS["cpu"]])


def _options(threads: int, fixed: Mapping[str, int]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_cpu_mem_arena = True  # it stays at the largest tile; without it the heap fragments past a budget
    # Idle threads that spin would take the core that the valves' loop runs on.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")  # the format checked for references
    for name, size in fixed.items():
        options.add_free_dimension_override_by_name(name, size)
    return options


def _provider_options(provider: str, graph: bytes, fixed: Mapping[str, int]) -> dict[str, str]:
    if provider == "cuda":
        return {"arena_extend_strategy": "kSameAsRequested", "cudnn_conv_algo_search": "HEURISTIC"}
    if provider == "tensorrt":
        # TensorRT's cache does not notice new weights, shapes or versions, so each gets a folder of its own.
        key = hashlib.sha256(graph + repr((sorted(fixed.items()), onnxruntime.__version__)).encode()).hexdigest()[:16]
        folder = cache_folder("tensorrt") / key
        folder.mkdir(parents=True, exist_ok=True)
        return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder), "trt_fp16_enable": "True"}
    return {}
