"""Writes the built-in `green` bundle: `python -m export.green`."""

from edge.bundle.archive import Bundle, write_bundle
from edge.bundle.builtins import FOLDER, SUFFIX
from edge.bundle.manifest import Manifest
from export.sealing import seal


def green_bundle() -> Bundle:
    manifest = Manifest(
        name="green",
        task="mask",
        engine="green",
        classes=("soil", "plant"),
        weeds=("plant",),
        thresholds={"plant": 0.5},
        settings={"sensitivity": 0.5, "smallest_px": 8},
        credit="A colour index, chosen on GrowingSoy (Steinmetz and others, arXiv:2406.00313; MIT).",
    )
    return seal(Bundle(manifest, {}))


if __name__ == "__main__":
    write_bundle(green_bundle(), FOLDER / f"green{SUFFIX}")
