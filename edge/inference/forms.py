"""The forms that one network comes in, and opening the one that suits the backend."""

from collections.abc import Mapping

from edge.inference.session import Session, on_gpu
from edge.vision.model import Resources


def open_graph(
    exact: bytes, int8: bytes | None, resources: Resources, source: str, fixed: Mapping[str, int] | None = None
) -> Session:
    """Open a float graph or its int8 twin, which takes and gives the same types."""
    return Session(exact if int8 is None or on_gpu(resources.provider) else int8, resources, source, fixed)
