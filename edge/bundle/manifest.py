"""What a bundle says about its model."""

import math
from typing import Any, Literal

import msgspec

FORMAT_VERSION = 1
MOST_CLASSES = 255  # a mask holds a class in one byte, and keeps the last value for "not seen"
# Against the training photos' scale. Finer pictures lose nothing by being reduced; coarser ones lack the detail.
FINEST_SCALE = 1 / 16
COARSEST_SCALE = 2.5

Task = Literal["mask", "boxes", "class", "spores"]


class Manifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: int = FORMAT_VERSION
    name: str
    task: Task
    engine: str  # a key of edge.vision.loading.ENGINES
    classes: tuple[str, ...]
    gsd_mm: float | None = None  # ground per pixel in training; None if the model works at any scale
    crop: str | None = None  # the class that is the crop, for a model that tells crop from weed
    weeds: tuple[str, ...] = ()  # the classes that a product may treat by default
    thresholds: dict[str, float] = {}  # by class: the score from which it counts as present on the ground
    settings: dict[str, Any] = {}  # preprocessing and tile size, typed and checked by the engine
    training: dict[str, Any] = {}  # recipe, seed and budget
    credit: str = ""
    metrics: dict[str, float] = {}
    checksums: dict[str, str] = {}  # SHA-256 of each other member, filled in on writing

    def __post_init__(self) -> None:
        if not self.classes or len(set(self.classes)) < len(self.classes):
            raise ValueError("there must be at least one class, and no two with the same name")
        if self.task == "mask" and len(self.classes) > MOST_CLASSES:
            raise ValueError(f"a mask can hold at most {MOST_CLASSES} classes")
        for name in (*self.weeds, *self.thresholds, *([self.crop] if self.crop else [])):
            if name not in self.classes:
                raise ValueError(f"{name!r} is not one of the classes ({', '.join(self.classes)})")
        if self.crop in self.weeds:
            raise ValueError(f"{self.crop!r} cannot be both the crop and a weed")
        if not all(0 < threshold <= 1 for threshold in self.thresholds.values()):
            raise ValueError("thresholds must be above 0 and at most 1")
        if self.gsd_mm is not None and not 0 < self.gsd_mm < 1e6:
            raise ValueError("gsd_mm must be a positive number of millimetres")

    @property
    def gsd_range_mm(self) -> tuple[float, float]:
        """The finest and coarsest pictures that the model may be shown."""
        return (self.gsd_mm * FINEST_SCALE, self.gsd_mm * COARSEST_SCALE) if self.gsd_mm else (0.0, math.inf)

    def works_at(self, gsd_mm: float) -> bool:
        finest, coarsest = self.gsd_range_mm
        return gsd_mm > 0 and finest <= gsd_mm <= coarsest
