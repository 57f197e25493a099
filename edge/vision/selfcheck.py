"""The check at load: a stored picture must give the answer that it gave at export."""

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.vision.model import Model

PICTURE = "check/picture.npy"
EXPECTED = "check/expected.npy"
TOLERANCE = "check/tolerance.npy"
PICTURE_SHAPE = (192, 256, 3)  # not square, so that swapped axes show


def mismatch(expected: NDArray[np.float32], actual: NDArray[np.float32]) -> float:
    """Return the mean difference as a share of the mean size. A mean forgives the odd value that rounding flips."""
    if expected.shape != actual.shape:
        return float("inf")
    return float(np.abs(actual - expected).mean() / max(np.abs(expected).mean(), 1e-12))


def run_self_check(model: Model, bundle: Bundle) -> None:
    expected, tolerance = bundle.array(EXPECTED, np.float32), float(bundle.array(TOLERANCE, np.float32, ()))
    bundle.require(expected.size, f"{EXPECTED} is empty")
    error = mismatch(expected, model.probe(bundle.array(PICTURE, np.uint8, PICTURE_SHAPE)))
    if not error <= tolerance:  # written so that NaN fails too
        raise InputError(
            f"{bundle.source}: failed its self-check on {model.provider}: the answer is {error:.1%} away from the one "
            f"at export, and {tolerance:.1%} is allowed. Try --provider cpu, or rebuild the bundle with this version."
        )
