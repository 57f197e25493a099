"""The one interface of every model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.vision.evidence import Evidence, Region
from edge.vision.findings import Findings

Picture = NDArray[np.uint8]  # (height, width, 3), RGB


@dataclass(frozen=True, slots=True)
class Resources:
    """What a model may use."""

    threads: int = 1
    memory_mb: int | None = None  # for the whole process
    provider: str | None = None  # "tensorrt", "cuda" or "cpu"; None takes the best one present


class Model(ABC):
    provider = "cpu"

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        self.manifest = bundle.manifest
        self.classes = bundle.manifest.classes
        self.source = bundle.source
        self.resources = resources

    @abstractmethod
    def scan(self, rgb: Picture, *, gsd_mm: float | None = None, whole: bool = False, guess: bool = False) -> Findings:
        """Class a picture. `whole` takes it as one object; `guess` also classes what is unlike the training."""

    def look(self, rgb: Picture, regions: Sequence[Region], gsd_mm: float) -> list[Evidence]:
        """Score these regions of a frame for a flight, reading only the pixels in and around them.

        The evidence covers every region, in as many pieces as suits the model, and may reach beyond them.
        """
        raise InputError(f"{self.source}: gives no masks or boxes, so it cannot place a spray.")

    @abstractmethod
    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """Return smooth, raw outputs for a small picture, to compare at load with those stored at export."""
