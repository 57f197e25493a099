"""An ONNX Runtime session that keeps to its threads, says where it runs, and reads no other file."""

import hashlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.files import cache_folder
from edge.inference.external_data import points_at_files
from edge.vision.model import Resources

PROVIDERS = {  # best first
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_FATAL_ONLY = 4  # errors reach the user as exceptions, so the library need not print them as well


def candidate_providers(asked: str | None) -> list[str]:
    """Return the providers to try, best first: only the one asked for, or all that this ONNX Runtime has."""
    available = _runtime().get_available_providers()
    present = [name for name, full_name in PROVIDERS.items() if full_name in available]
    if asked is None:
        return present
    if asked not in PROVIDERS:
        raise InputError(f"provider {asked!r}: unknown. Choose from {', '.join(PROVIDERS)}.")
    if asked not in present:
        raise InputError(
            f"provider {asked}: this ONNX Runtime has only {', '.join(present)}. "
            "Install onnxruntime-gpu (on a Jetson, the build for its JetPack), or ask for no provider."
        )
    return [asked]


class Session:
    """A graph with one input.

    `fixed` gives sizes to the graph's named dimensions. If that leaves none free, a GPU runs the graph once here, so
    that TensorRT builds or loads its engine on the ground and never in flight. Otherwise TensorRT is not chosen.
    """

    def __init__(self, graph: bytes, resources: Resources, source: str, fixed: Mapping[str, int] | None = None) -> None:
        self.source = source
        _refuse_references(graph, source)
        candidates = candidate_providers(resources.provider)
        for self.provider in candidates:
            try:
                self._start(graph, resources, fixed or {})
                return
            except Exception as error:  # ONNX Runtime's errors share no narrower base class
                if self.provider == candidates[-1]:
                    raise InputError(
                        f"{source}: ONNX Runtime cannot start this graph on {self.provider}: {_first_line(error)}"
                    ) from error

    def run(self, batch: NDArray[Any], **hints: NDArray[Any]) -> list[NDArray[Any]]:
        """Each hint takes the place of the graph's default of that name, if it has one."""
        feed = {name: value for name, value in hints.items() if name in self._defaults}
        try:
            return self._session.run(None, {self._input_name: batch, **feed})
        except Exception as error:
            raise InputError(f"{self.source}: the graph failed on {self.provider}: {_first_line(error)}") from error

    def _start(self, graph: bytes, resources: Resources, fixed: Mapping[str, int]) -> None:
        # Each provider hands the operators that it lacks to those after it.
        names = list(PROVIDERS)[list(PROVIDERS).index(self.provider) :]
        providers = [(PROVIDERS[name], _provider_options(name, graph, fixed)) for name in names]
        session = _runtime().InferenceSession(graph, _options(resources, fixed), providers, enable_fallback=False)
        session.disable_fallback()  # older versions ignore the argument
        if session.get_providers()[0] != PROVIDERS[self.provider]:
            raise RuntimeError("its libraries did not load. Check the CUDA, cuDNN and TensorRT versions.")
        if len(session.get_inputs()) != 1:
            raise RuntimeError(f"it takes {len(session.get_inputs())} inputs. Export it with a single one.")
        (given,) = session.get_inputs()
        self._session, self._input_name = session, given.name
        self._defaults = {default.name for default in session.get_overridable_initializers()}
        self.input_shape: tuple[int | str | None, ...] = tuple(given.shape)
        element = given.type.removeprefix("tensor(").removesuffix(")")
        self.input_dtype = np.dtype("float32" if element == "float" else element)
        self.output_shapes = [tuple(output.shape) for output in session.get_outputs()]
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        is_fixed = all(isinstance(size, int) for size in given.shape)
        if self.provider == "tensorrt" and not is_fixed:
            raise RuntimeError("its input has no fixed shape, so engines would be built in flight.")
        if self.provider != "cpu" and is_fixed:
            session.run(None, {given.name: np.zeros(given.shape, self.input_dtype)})


def _runtime() -> ModuleType:
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(
            "onnxruntime: not installed. On a Jetson, install the onnxruntime-gpu wheel built for its JetPack; "
            "elsewhere, run `pip install onnxruntime`."
        ) from error
    return onnxruntime


def _refuse_references(graph: bytes, source: str) -> None:
    try:
        refers = points_at_files(graph)
    except ValueError as error:
        raise InputError(f"{source}: not an ONNX graph ({error}). Export or copy it again.") from error
    if refers:
        raise InputError(f"{source}: the graph points at other files. Export it as one file, with its weights inside.")


def _options(resources: Resources, fixed: Mapping[str, int]) -> Any:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = resources.threads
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
        key = hashlib.sha256(graph + repr((sorted(fixed.items()), _runtime().__version__)).encode()).hexdigest()[:16]
        folder = cache_folder("tensorrt") / key
        folder.mkdir(parents=True, exist_ok=True)
        return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder), "trt_fp16_enable": "True"}
    return {}


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:400]
