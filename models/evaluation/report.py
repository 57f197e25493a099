"""What an evaluation found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Confusion:
    classes: Sequence[str]
    counts: NDArray[np.int64]  # true classes by predicted ones, then a column for not seen


@dataclass(frozen=True, slots=True)
class Curves:
    x_label: str
    y_label: str
    lines: dict[str, tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True, slots=True)
class Report:
    metrics: dict[str, float]
    by_class: dict[str, dict[str, float]] = field(default_factory=dict)
    plots: dict[str, Confusion | Curves] = field(default_factory=dict)  # by file stem
