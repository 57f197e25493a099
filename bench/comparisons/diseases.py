"""The leaf student beside its ensemble and a stock classifier, and the spore network on a whole micrograph."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from bench.contenders import JPEG_DECODER, read_bgr, spotwing_scan, ultralytics_yolo, untrained_yolo
from bench.harness import Contender, Result, Run, Setup, race
from edge.camera.photos import find_photos, read_photo
from models.datasets.formats.folders import read_class_set

LEAVES = "blackgram-diseases"
YOLO_PX = 224  # its default for classification


def compare(setup: Setup) -> Iterator[tuple[str, list[Result]]]:
    leaves = setup.data / LEAVES
    accuracy = partial(_accuracy, leaves)
    student = partial(spotwing_scan, LEAVES)
    ensemble = partial(spotwing_scan, _trained(setup, "ensemble", leaves, "paper"))
    peer = Contender("Ultralytics YOLO26n-cls in ONNX, untrained", partial(_yolo, setup), read_bgr)
    contenders = [
        JPEG_DECODER,
        Contender("Spotwing student", student, accuracy=accuracy),
        Contender("Spotwing paper ensemble", ensemble, accuracy=accuracy, most_runs=20),
        peer,
    ]
    yield "A 300×300 leaf", race(contenders, find_photos(leaves / "val")[::18], setup)
    contenders = [JPEG_DECODER, Contender("Spotwing student", student), peer]
    yield "A 4000×3000 photo, classed whole", race(contenders, find_photos(setup.data / "geotagged" / "canon"), setup)
    spores = Contender("Spotwing spores", partial(spotwing_scan, _trained(setup, "spores", setup.data / "pollen")))
    yield "A 2048×1536 micrograph of 20 grains", race([JPEG_DECODER, spores], [_micrograph(setup)], setup)


def _trained(setup: Setup, kind: str, data: Path, recipe: str = "default") -> Path:
    path = setup.scratch / f"{kind}-{recipe}.spotwing"
    if not path.exists():
        train = [sys.executable, "-m", "spotwing", "train", kind, str(data), "--recipe", recipe, "--out", str(path)]
        subprocess.run(train, check=True, stdout=sys.stderr)
    return path


def _accuracy(leaves: Path, scan: Run) -> dict[str, float]:
    data = read_class_set(leaves)
    return {"test": np.mean([scan(read_photo(s.image)).class_name == data.classes[s.label] for s in data.test])}


def _yolo(setup: Setup, threads: int) -> Run:
    return ultralytics_yolo(untrained_yolo(setup, "yolo26n-cls", YOLO_PX), YOLO_PX, threads, task="classify")


def _micrograph(setup: Setup) -> Path:
    """Lay real grains on a plain slide, each row beginning with two that touch."""
    from edge.vision.spores.outlines import find_spores

    rgb = np.random.default_rng(0).normal((205, 200, 190), 2, (1536, 2048, 3)).astype(np.uint8)
    for row, paths in enumerate(np.reshape(find_photos(setup.data / "pollen" / "train")[:40:2], (4, 5))):
        left = 100
        for column, path in enumerate(paths):
            grain = read_photo(path)
            (spore,) = find_spores(grain)
            height, width = spore.mask.shape
            top = 200 + 370 * row - height // 2
            rgb[top : top + height, left : left + width][spore.mask] = spore.pixels(grain)[spore.mask]
            left += width + (150 if column else -6)
    Image.fromarray(rgb).save(setup.scratch / "micrograph.jpg", quality=92)
    return setup.scratch / "micrograph.jpg"
