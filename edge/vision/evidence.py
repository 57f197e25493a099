"""What a model saw in one part of a frame. NumPy only, so that logs open without a model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Region(NamedTuple):
    """A rectangle of a frame in pixels; `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True, slots=True)
class Evidence:
    """Class scores on an even grid that spans `region` exactly."""

    region: Region
    scores: NDArray[np.uint8]  # (rows, columns, classes); 255 is certain
    seen: NDArray[np.bool_]  # (rows, columns); False where black, blown out or unlike the training
