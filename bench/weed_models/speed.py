"""A 12 MP frame of potato-field on one thread: `python -m bench.weed_models.speed DATA [MODEL ...]`.

Each model is timed beside ONNX Runtime running its two passes over the whole frame.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from bench.tables import markdown
from edge.bundle.archive import read_bundle
from edge.camera.photos import find_photos, read_photo
from edge.vision.loading import build_model, load_model
from edge.vision.model import Model, Picture, Resources
from edge.vision.segmentation.cells import CELL_PX, HINTS, WINDOW_PX
from edge.vision.segmentation.sparse import CELLS_AT_ONCE, SparseModel

ROUNDS = 5


def everywhere(name: str) -> Model:
    """Return the model with a gate that lets every cell through."""
    bundle = read_bundle(name)
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | {"gate": -1e9})
    return build_model(replace(bundle, manifest=manifest), Resources(provider="cpu"))


def graphs_alone(model: SparseModel, rgb: Picture) -> None:
    """Run both graphs for every cell. Cutting windows and drawing the mask are left out, in ONNX Runtime's favour."""
    model.run_graph(rgb[: len(rgb) // 32 * 32])
    cells = rgb.ravel()[: CELLS_AT_ONCE * (3 * WINDOW_PX**2 + HINTS)].reshape(1, CELLS_AT_ONCE, 1, -1)
    for _ in range(rgb[::CELL_PX, ::CELL_PX, 0].size // CELLS_AT_ONCE):
        model.close.run(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["potato", "plants"])
    given = parser.parse_args()
    rgb = np.ascontiguousarray(read_photo(find_photos(given.data / "potato-field/images")[0])[:3000, -4000:])
    work: dict[str, Callable[[], object]] = {}
    for name in given.models:
        model = load_model(name, Resources(provider="cpu"))
        work[f"{name}: scan"] = partial(model.scan, rgb)
        if isinstance(model, SparseModel):
            work[f"{name}: the same mask from every cell"] = partial(everywhere(name).scan, rgb, guess=True)
            work[f"{name}: its graphs alone on every cell"] = partial(graphs_alone, model, rgb)
    best_ms = dict.fromkeys(work, np.inf)
    for _ in range(ROUNDS):
        for name, run in work.items():
            start_s = time.process_time()
            run()
            best_ms[name] = min(best_ms[name], 1000 * (time.process_time() - start_s))
    print(markdown(["12 MP", "Processor ms"], [[name, f"{ms:.0f}"] for name, ms in best_ms.items()]))


if __name__ == "__main__":
    main()
