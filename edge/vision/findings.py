"""What `scan` returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

NOT_SEEN = 255
UNKNOWN = "unknown"  # the class of a picture that is unlike any in the training


@dataclass(frozen=True, slots=True)
class Box:
    class_name: str
    score: float
    xyxy: tuple[float, float, float, float]  # pixels of the upright picture
    measures: dict[str, float] = field(default_factory=dict)  # keys carry their unit


@dataclass(frozen=True, slots=True)
class Findings:
    """A model's answer for one picture. Fields that its task does not give are None."""

    cover: dict[str, float] | None = None  # shares of the whole picture, which add up to 1 with `not_seen`
    not_seen: float | None = None  # the share that is black, blown out or unlike the training
    mask: NDArray[np.uint8] | None = None  # (height, width): a class index, or NOT_SEEN
    boxes: list[Box] | None = None
    class_name: str | None = None
    scores: dict[str, float] | None = None
