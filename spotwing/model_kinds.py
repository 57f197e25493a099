"""The kinds of model that `train` makes. Named, not imported, so that `--help` loads no torch."""

# Each has a trainer, (data, options) -> trained model, and a converter, (trained model, options) -> bundle.
KINDS = {
    "spn": ("export.spn:train_bundle", None),
    "segmenter": ("models.segmenter.training:train", "export.segmenter.bundling:to_bundle"),
    "detector": ("export.detector:train_bundle", None),
    "ensemble": ("export.ensemble:train_bundle", None),
    "spores": ("export.spores:train_bundle", None),
}
