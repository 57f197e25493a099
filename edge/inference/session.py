"""A graph with one input, on whichever backend suits it. It keeps to its threads and reads no other file."""

import pkgutil
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.inference.backends import BACKENDS
from edge.inference.external_data import points_at_files
from edge.vision.model import Resources

Shape = tuple[int | str | None, ...]


class Runner(Protocol):
    """What a backend gives. It raises any error that its library does."""

    input_shape: Shape
    input_dtype: np.dtype[Any]
    output_shapes: list[Shape]

    def __init__(self, graph: bytes, provider: str, threads: int, fixed: Mapping[str, int]) -> None: ...

    @staticmethod
    def is_installed(provider: str) -> bool: ...

    def run(self, batch: NDArray[Any], hints: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """Several threads may call this at once."""


def candidate_providers(asked: str | None) -> list[str]:
    """Return the providers to try, best first: only the one asked for, or all that are installed."""
    if asked is not None and asked not in BACKENDS:
        raise InputError(f"provider {asked!r}: unknown. Choose from {', '.join(BACKENDS)}.")
    if present := [name for name in ([asked] if asked else BACKENDS) if _runner(name).is_installed(name)]:
        return present
    raise InputError(f"provider {asked or 'cpu'}: not installed. {BACKENDS[asked or 'cpu'].advice}.")


def on_gpu(provider: str | None) -> bool:
    """Return whether this provider, or the one that None stands for, is a GPU's."""
    return BACKENDS[candidate_providers(provider)[0]].gpu


class Session:
    """`fixed` gives sizes to the graph's named dimensions."""

    def __init__(self, graph: bytes, resources: Resources, source: str, fixed: Mapping[str, int] | None = None) -> None:
        self.source = source
        try:
            refers = points_at_files(graph)
        except ValueError as error:
            raise InputError(f"{source}: not an ONNX graph ({error}). Export or copy it again.") from error
        if refers:
            raise InputError(f"{source}: the graph points at other files. Export it with its weights inside.")
        candidates = candidate_providers(resources.provider)
        for self.provider in candidates:
            try:
                self.runner = runner = _runner(self.provider)(graph, self.provider, resources.threads, fixed or {})
                break
            except Exception as error:  # the libraries' errors share no narrower base class
                if self.provider == candidates[-1]:
                    raise self._failure("cannot start", error) from error
        self.input_shape, self.input_dtype = runner.input_shape, runner.input_dtype
        self.output_shapes, self.metadata = runner.output_shapes, getattr(runner, "metadata", {})

    def run(self, batch: NDArray[Any], **hints: NDArray[Any]) -> list[NDArray[Any]]:
        """Each hint may take the place of the graph's default of that name."""
        try:
            return self.runner.run(batch, hints)
        except Exception as error:
            raise self._failure("failed", error) from error

    def _failure(self, what: str, error: Exception) -> InputError:
        cause = str(error).strip().partition("\n")[0][:400]
        return InputError(f"{self.source}: the graph {what} on {self.provider}: {cause}")


def _runner(provider: str) -> type[Runner]:
    return pkgutil.resolve_name(BACKENDS[provider].runner)
