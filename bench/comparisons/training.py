"""`train` and `eval` on a data set and on ten times as much. Steps are capped, so what grows is the cost of data."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from huggingface_hub.constants import HF_HOME
from PIL import Image

from bench.comparisons.commands import run_command
from bench.harness import Setup
from bench.tables import markdown
from edge.camera.photos import find_photos, is_photo, read_photo
from edge.files import find_files
from models.datasets.masks import is_mask

COPIES = 1, 10
# For each kind: its data set, one photo in how many makes the smaller size, and its options.
KINDS: dict[str, tuple[str, int, list[object]]] = {
    "spn": ("soybean", 3, ["--gsd-mm", 2.4, "--steps", 20]),
    "segmenter": ("soybean", 3, ["--gsd-mm", 2.4, "--steps", 2]),
    "detector": ("citrus", 3, ["--steps", 2]),
    "ensemble": ("blackgram-diseases", 16, ["--steps", 2]),
    "spores": ("pollen", 1, []),
}
# A model trained for a few steps finds noise everywhere, which no user's evaluation would have to count.
BUILT_IN = {"spn": "soybean-spn", "segmenter": "soybean", "detector": "citrus", "ensemble": "blackgram-diseases"}


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    columns = (f"{copies}×: {measure}" for copies in COPIES for measure in ("photos", "seconds", "peak MB"))
    rows = [row for kind in KINDS for row in kind_rows(kind, setup)]
    yield "Training and evaluating on ten times the data", markdown(("`spotwing …`", *columns), rows)


def kind_rows(kind: str, setup: Setup) -> list[list[object]]:
    name, every, options = KINDS[kind]
    training: list[object] = [f"`train {kind}`"]
    evaluating: list[object] = [f"`eval {BUILT_IN.get(kind, 'SPORES')}`"]
    for copies in COPIES:
        data = multiplied(setup.data / name, every, copies, setup.scratch / f"{name}-{copies}x")
        photos = [path for path in find_photos(data) if not is_mask(path.relative_to(data))]
        tested = sum(path.is_relative_to(data / "test") for path in photos)
        # Features that an earlier run cached would hide their cost, but pretrained weights must still be found.
        with tempfile.TemporaryDirectory() as cold, mock.patch.dict(os.environ, XDG_CACHE_HOME=cold, HF_HOME=HF_HOME):
            out = Path(cold, "trained.spotwing")
            for row, count, arguments in (
                (training, len(photos) - tested, ["train", kind, data, "--out", out, "--threads", 1, *options]),
                (evaluating, tested, ["eval", BUILT_IN.get(kind, out), data]),
            ):
                seconds, peak_mb = run_command([*arguments])
                row += [count, f"{seconds:.1f}", f"{peak_mb:.0f}"]
    return [training, evaluating]


def multiplied(data: Path, every: int, copies: int, folder: Path) -> Path:
    """Write copies of one photo in `every`, each a level brighter than the last, with their labels."""
    files = [path.relative_to(data) for path in find_files(data)]
    photos = [path for path in files if is_photo(path) and not is_mask(path)]
    for described in (path for path in files if len(path.parts) == 1):
        folder.mkdir(exist_ok=True)
        shutil.copyfile(data / described, folder / described)
    for photo in photos[::every]:
        beside = (photo.parent.with_name(kind) for kind in ("masks", "labels"))
        labels = [path for parent in beside for path in files if (path.parent, path.stem) == (parent, photo.stem)]
        for copy in range(copies):
            for source in (photo, *labels):
                target = folder / source.with_stem(f"{copy}-{source.stem}")
                if target.exists():
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                if source == photo:
                    Image.fromarray(read_photo(data / photo).clip(max=255 - copy) + copy).save(target, quality=92)
                else:
                    shutil.copyfile(data / source, target)
    return folder
