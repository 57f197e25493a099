"""The kinds of model that `train` makes. Named, not imported, so that `--help` loads no torch."""

# Each has a trainer, (data, options) -> trained model, and a converter, (trained model, options) -> bundle.
KINDS = {
    "spn": ("models.spn.training:train", "export.spn:to_bundle"),
    "segmenter": ("models.segmenter.training:train", "export.segmenter.bundling:to_bundle"),
    "detector": ("models.detector.training:train", "export.detector:to_bundle"),
    "ensemble": ("models.ensemble.training:train", "export.ensemble:to_bundle"),
    "spores": ("models.spores.training:train", "export.spores:to_bundle"),
}
