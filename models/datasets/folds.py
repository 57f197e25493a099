"""Folds for cross-validation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError

FOLDS = 5


def assign_folds(
    labels: NDArray[np.integer], classes: Sequence[str], folder: Path, unit: str = "pictures"
) -> NDArray[np.int64]:
    """Return each sample's fold: a run of neighbours within its class, since neighbours often show the same thing."""
    if len(classes) < 2:
        raise InputError(f"{folder}: has only the class {classes[0]}. Add a folder for at least one more.")
    folds = np.zeros(len(labels), np.int64)
    for label, name in enumerate(classes):
        members = np.flatnonzero(labels == label)
        if len(members) < FOLDS:
            raise InputError(
                f"{folder}: the class {name} has {len(members)} {unit} to train on, and {FOLDS}-fold "
                f"cross-validation needs {FOLDS}. Add pictures, or remove the class."
            )
        folds[members] = np.arange(len(members)) * FOLDS // len(members)
    return folds
