"""What `train` tells every kind of model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.bundle.manifest import Manifest, Task
from edge.errors import InputError

GROUND_NAMES = {"soil", "background", "ground", "bare soil", "residue", "straw"}
CROP_NAMES = {"crop", "soybean", "soy", "maize", "corn", "sugar beet", "sugarbeet", "cotton", "carrot", "sunflower"}
WEED_KINDS = {"grass", "broadleaf"}  # grass alone could be the crop
NOT_WEED = re.compile(r"\b(no|non|not|without) ?weed|weed ?(free|less)")


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainOptions:
    name: str = "model"
    recipe: str = "default"
    out: Path | None = None  # where the bundle will be written
    gsd_mm: float | None = None  # of the training photos
    seed: int = 0
    minutes: float | None = None  # None leaves the time budget to the recipe
    threads: int = 1
    steps: int | None = None
    compactness: float | None = None  # of superpixels
    resume: bool = True
    checkpoints: Path | None = None  # a folder, kept until the bundle is written
    start_from: Path | None = None  # weights to fine-tune
    others: tuple[Path, ...] = ()  # folders of photos that show none of the classes
    crop: str | None = None
    weeds: tuple[str, ...] = ()
    credit: str = ""

    def roles(self, classes: Sequence[str]) -> tuple[str | None, tuple[str, ...]]:
        """Return the crop and the weeds. Unless given, a class is a weed only if its name says so."""
        for name in (*self.weeds, *([self.crop] if self.crop else [])):
            if name not in classes:
                raise InputError(f"--crop or --weed {name}: no such class. The data has {', '.join(classes)}.")
        if self.crop in self.weeds:
            raise InputError(f"--crop and --weed both name {self.crop}. Give each class one role.")
        words = {name: re.sub(r"[\W_]+", " ", name.lower()).strip() for name in classes}
        others = [name for name in classes if name != self.crop and words[name] not in GROUND_NAMES]
        kinds = [name for name in others if words[name] in WEED_KINDS]
        known = [name for name in others if words[name] in CROP_NAMES and name not in self.weeds]
        if not (self.crop or known or len(kinds) == len(WEED_KINDS)):
            kinds = []
        named = [name for name in others if "weed" in words[name] and not NOT_WEED.search(words[name])]
        weeds = self.weeds or tuple(name for name in others if name in kinds + named)
        crops = known or [name for name in others if name not in weeds]
        return self.crop or (crops[0] if weeds and len(crops) == 1 else None), weeds

    def manifest(
        self, *, task: Task, engine: str, classes: Sequence[str], settings: dict[str, Any], **more: Any
    ) -> Manifest:
        """Return the manifest of a model trained with these options; `more` sets any other field."""
        crop, weeds = self.roles(classes) if task in ("mask", "boxes") else (None, ())
        training = {"recipe": self.recipe, "seed": self.seed, **more.pop("training", {})}
        fields = {"name": self.name, "gsd_mm": self.gsd_mm, "crop": crop, "weeds": weeds, "credit": self.credit, **more}
        return Manifest(
            task=task, engine=engine, classes=tuple(classes), settings=settings, training=training, **fields
        )
