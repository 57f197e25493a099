"""Spotwing: spot spraying from a drone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edge.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from edge.vision.model import Model

__all__ = ["InputError", "load"]

PLANNED_SIZE = (4000, 3000)


def load(model: str | Path, threads: int = 1, memory_mb: int | None = None, provider: str | None = None) -> Model:
    """Return a built-in model, or the one in a bundle file, ready to `scan` RGB arrays.

    `memory_mb` is for the whole process, as it is now, while it scans a 12-megapixel picture.
    """
    from edge.files import MB
    from edge.vision.loading import load_model
    from edge.vision.memory import fit_budget
    from edge.vision.model import Resources

    loaded = load_model(model, Resources(threads, memory_mb, provider))
    if memory_mb is not None:
        width, height = PLANNED_SIZE
        fit_budget(loaded, 3 * width * height / MB + loaded.picture_mb(PLANNED_SIZE, None))
    return loaded
