"""Trains the YOLO that the detector is compared with, from scratch and for a given time, and exports it.

python -m bench.train_yolo DATA OUT --seconds 125 [--model yolo26n-seg] [--size 320]
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import matplotlib
import yaml

PASSES_PER_EPOCH = 4  # on a small data set, validating and saving after every pass would take half of the time
BATCH = 32


def offline_yolo() -> Any:
    """Return Ultralytics' model class, with its telemetry, installs and downloads off."""
    settings = Path(tempfile.mkdtemp(prefix="ultralytics-"))
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(settings))
    from ultralytics import YOLO, utils

    utils.SETTINGS.update(sync=False)
    # It fetches this font unless it finds a file of that name.
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), utils.USER_CONFIG_DIR / "Arial.ttf")
    return YOLO


def train(data: Path, out: Path, model: str, size_px: int, seconds: float, **overrides: Any) -> Path:
    """Return the weights that validated best. The data is copied, since Ultralytics writes its caches into it."""
    copy = shutil.copytree(data, out / "data", copy_function=shutil.copyfile)
    described = yaml.safe_load((data / "data.yaml").read_text())
    described |= {"path": str(copy.resolve()), "train": [described["train"]] * PASSES_PER_EPOCH}
    (out / "data.yaml").write_text(json.dumps(described))
    options = {"batch": BATCH, "nbs": BATCH, "close_mosaic": 3, "cache": "ram", "amp": "bf16", "deterministic": False}
    offline_yolo()(f"{model}.yaml").train(
        data=out / "data.yaml",
        imgsz=size_px,
        time=seconds / 3600,
        pretrained=False,
        plots=False,
        project=out.resolve(),
        name="run",
        **options | overrides,
    )
    return Path(shutil.copy(out / "run/weights/best.pt", out / f"{model}-{size_px}.pt"))


def export(weights: Path) -> None:
    """Write the two ONNX layouts beside the weights: NMS-free, and as YOLOv8 and YOLO11 have it."""
    for suffix, nms in (("-v8.onnx", None), ("-end2end.onnx", False)):
        Path(offline_yolo()(weights).export(format="onnx", nms=nms)).replace(weights.with_name(weights.stem + suffix))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="yolo26n")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--seconds", type=float, required=True)
    given = parser.parse_args()
    export(train(given.data, given.out, given.model, given.size, given.seconds))
