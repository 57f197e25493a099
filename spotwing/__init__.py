"""Spotwing: spot spraying from a drone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edge.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from edge.vision.model import Model

__all__ = ["InputError", "load"]


def load(model: str | Path, threads: int = 1, memory_mb: int | None = None, provider: str | None = None) -> Model:
    """Return a built-in model, or the one in a bundle file, ready to `scan` RGB arrays."""
    from edge.vision.loading import load_model
    from edge.vision.model import Resources

    return load_model(model, Resources(threads, memory_mb, provider))
