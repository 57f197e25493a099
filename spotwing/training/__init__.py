"""From labelled photos to a bundle file: train in models/, convert in export/, then set thresholds and measure."""

import dataclasses
import math
import pkgutil
from pathlib import Path
from typing import Any

import msgspec

from edge.bundle.archive import Bundle, write_bundle
from edge.vision.loading import load_model
from edge.vision.model import Resources
from export.sealing import seal
from models.datasets.formats.folders import read_class_set
from models.evaluation.dispatch import evaluate, has_masks
from models.evaluation.spraying import choose_thresholds
from models.evaluation.trial import spray_trial
from models.training.options import TrainOptions
from spotwing.model_kinds import KINDS


def train_bundle(kind: str, data: Path, options: TrainOptions) -> Bundle:
    trainer, converter = KINDS[kind]
    return pkgutil.resolve_name(converter)(pkgutil.resolve_name(trainer)(data, options), options)


def finish(bundle: Bundle, data: Path, out: Path, spray_threshold: float | None = None) -> Bundle:
    """Write the bundle, with thresholds and metrics from the validation split. The test split is never read."""
    bundle = seal(bundle)
    model = load_model(bundle, Resources(provider="cpu"))
    if spray_threshold is not None:
        thresholds = model.manifest.thresholds | dict.fromkeys(model.manifest.weeds, spray_threshold)
        bundle = _with(bundle, thresholds=thresholds)
    if model.manifest.weeds and (model.manifest.task == "boxes" or has_masks(model, data)):
        trial = spray_trial(model, data)
        if spray_threshold is None and model.manifest.task == "mask":
            bundle = _with(bundle, thresholds=choose_thresholds(model.manifest, trial.patches, trial.plants.scores))
        summary = msgspec.to_builtins(trial.summary(bundle.manifest))
        bundle = _with(bundle, training=bundle.manifest.training | {"held_out": summary})
    model = load_model(bundle, Resources(provider="cpu"))
    # Spores are too few to hold any out, unless the data set itself does.
    if model.manifest.task != "spores" or "val" in read_class_set(data).given:
        metrics = evaluate(model, data, "val").metrics
        bundle = _with(bundle, metrics={f"val_{k}": round(v, 4) for k, v in metrics.items() if math.isfinite(v)})
    write_bundle(bundle, out)
    return bundle


def _with(bundle: Bundle, **fields: Any) -> Bundle:
    return dataclasses.replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, **fields))
