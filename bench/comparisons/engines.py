"""Each built-in network on every installed engine, as `spotwing bench` times them."""

from collections.abc import Iterator

from bench.harness import Setup
from bench.tables import markdown
from edge.bundle.archive import read_bundle
from edge.bundle.builtins import FOLDER, SUFFIX
from edge.inference.selection import time_backends


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    paths = sorted(FOLDER.glob(f"*{SUFFIX}"))
    rows = [(path.stem, *trial.row()) for path in paths for trial in time_backends(read_bundle(path))]
    yield "A 640×640 and a 1280×320 picture", markdown(("Model", "Engine", "Graph", "ms", "Nodes"), rows)
