"""From a bundle to a model that is ready to run."""

import importlib
from pathlib import Path

from edge.bundle.archive import Bundle, read_bundle
from edge.errors import InputError
from edge.inference.selection import fastest
from edge.vision.model import Model, Resources
from edge.vision.selfcheck import run_self_check

# Imported on use: numba and ONNX Runtime each cost start-up time and memory, and no model needs both.
ENGINES = {
    "spn": "edge.vision.spn.model:SpnModel",
    "green": "edge.vision.green:GreenModel",
    "onnx-mask": "edge.vision.segmentation.network:MaskModel",
    "sparse-mask": "edge.vision.segmentation.sparse:SparseModel",
    "detector": "edge.vision.detection.model:Detector",
    "plain-mask": "edge.vision.segmentation.imported:PlainMaskModel",
    "classifier": "edge.vision.classification.classifier:Classifier",
    "ensemble": "edge.vision.classification.ensemble:Ensemble",
    "spores": "edge.vision.spores.engine:SporeNetwork",
}


def load_model(model: str | Path | Bundle, resources: Resources | None = None) -> Model:
    """Return a built-in or bundled model, once it has given the answer that it gave when it was exported."""
    bundle = model if isinstance(model, Bundle) else read_bundle(model)
    loaded = build_model(bundle, fastest(bundle, resources or Resources()))
    run_self_check(loaded, bundle)
    return loaded


def build_model(bundle: Bundle, resources: Resources | None = None) -> Model:
    """Return a bundle's model unchecked, as export needs it to record the expected answer."""
    engine = bundle.manifest.engine
    if engine not in ENGINES:
        raise InputError(f"{bundle.source}: needs the engine {engine!r}, which this version lacks. Upgrade Spotwing.")
    module, name = ENGINES[engine].split(":")
    return getattr(importlib.import_module(module), name)(bundle, resources or Resources())
