"""What a bundle says about its model."""

from typing import Any, Literal

import msgspec

FORMAT_VERSION = 1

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
