"""The one interface of every model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.files import MB
from edge.vision.evidence import Evidence, Region
from edge.vision.findings import Findings

Picture = NDArray[np.uint8]  # (height, width, 3), RGB


@dataclass(frozen=True, slots=True)
class Resources:
    """What a model may use."""

    threads: int = 1
    memory_mb: int | None = None  # for the whole process
    provider: str | None = None  # "tensorrt", "cuda" or "cpu"; None takes the best one present
    form: str | None = None  # of a graph, such as "float" or "int8"; None takes the usual one

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise InputError(f"threads: {self.threads} is too few. Give 1 or more.")


def check_picture(rgb: object) -> Picture:
    """Return a caller's array or Pillow image as a picture, without copying it if it is one."""
    array = np.asarray(rgb)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise InputError(
            f"scan: got {array.dtype} values of shape {array.shape}. Give a uint8 RGB array of (height, width, 3)."
        )
    return array if array.strides[1:] == (3, 1) else np.ascontiguousarray(array)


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

    def reduction(self, size: tuple[int, int], gsd_mm: float | None) -> int:
        """Return by how much (1, 2, 4 or 8) a photo of this size may be reduced as it is read, at no loss."""
        return 1

    def scan_reduced(self, rgb: Picture, size: tuple[int, int], gsd_mm: float | None, guess: bool) -> Findings:
        """Scan a (width, height) photo that was read at its `reduction`. The findings are in the photo's own pixels."""
        return self.scan(rgb, gsd_mm=gsd_mm, guess=guess)

    def works_at(self, gsd_mm: float) -> bool:
        return self.manifest.works_at(gsd_mm)

    def reads(self, size: tuple[int, int], regions: Sequence[Region], gsd_mm: float) -> list[Region]:
        """Return the parts of a (width, height) frame that `look` touches. A camera need fill in no others."""
        return [Region(0, 0, *size)]

    def look(self, rgb: Picture, regions: Sequence[Region], gsd_mm: float) -> list[Evidence]:
        """Score these regions of a frame for a flight, reading only the pixels in and around them.

        The evidence covers every region, in as many pieces as suits the model, and may reach beyond them.
        """
        raise InputError(f"{self.source}: gives no masks or boxes, so it cannot place a spray.")

    def forget(self) -> None:  # noqa: B027
        """Start afresh: the next `look` is not at the ground next to the last one."""

    @abstractmethod
    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """Return smooth, raw outputs for a small picture, to compare at load with those stored at export."""

    def working_mb(self) -> float:
        """Return the most memory that one scan takes, beyond the loaded model, the picture and `picture_mb`."""
        return 32.0

    def picture_mb(self, size: tuple[int, int], gsd_mm: float | None) -> float:
        """Return the memory that one scan takes in proportion to a (width, height) picture, such as its mask."""
        return size[0] * size[1] / MB

    def economise(self) -> bool:
        """Give up some speed for less memory, or return False if there is no more to give."""
        return False
