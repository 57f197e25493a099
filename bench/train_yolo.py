"""Trains the YOLO that the detector is compared with, from scratch and for a given time, and exports it.

python -m bench.train_yolo DATA OUT --seconds 125 [--model yolo26n-seg] [--size 320]
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import matplotlib

from models.evaluation.boxes import read_box_set

PASSES_PER_EPOCH = 8  # on a small data set, validating and saving after every pass would take half of the time
BATCH = 32


def offline_yolo() -> Any:
    """Return Ultralytics' model class, with its telemetry, installs and downloads off."""
    settings = Path(tempfile.mkdtemp(prefix="ultralytics-"))
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(settings))
    sys.modules.setdefault("openvino_telemetry", None)
    from ultralytics import YOLO, utils

    utils.SETTINGS.update(sync=False)
    # It fetches this font unless it finds a file of that name.
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), utils.USER_CONFIG_DIR / "Arial.ttf")
    return YOLO


def train(data: Path, out: Path, model: str, size_px: int, seconds: float, **overrides: Any) -> Path:
    """Return the weights that validated best. Any data set that a detector trains on is copied in YOLO's layout."""
    data_set = read_box_set(data)
    for split in ("train", "val"):
        for number, sample in enumerate(data_set.split(split)):
            photo, labels = (out / "data" / split / kind / str(number) for kind in ("images", "labels"))
            for folder in (photo.parent, labels.parent):
                folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(sample.image, photo.with_suffix(sample.image.suffix))
            boxes = ((shape.label, *shape.xyxy) for shape in sample.shares)
            rows = (f"{label} {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n" for label, a, b, c, d in boxes)
            labels.with_suffix(".txt").write_text("".join(rows))
    described = {"path": str((out / "data").resolve()), "train": ["train/images"] * PASSES_PER_EPOCH}
    (out / "data.yaml").write_text(json.dumps(described | {"val": "val/images", "names": data_set.classes}))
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
    return Path(shutil.copy(out / "run/weights/best.pt", out / f"{data.name}-{model}-{size_px}.pt"))


def export(weights: Path) -> None:
    """Write the two ONNX layouts beside the weights, NMS-free and as YOLOv8 has it, and OpenVINO's two forms."""
    for suffix, nms in (("-v8.onnx", None), ("-end2end.onnx", False)):
        Path(offline_yolo()(weights).export(format="onnx", nms=nms)).replace(weights.with_name(weights.stem + suffix))
    offline_yolo()(weights).export(format="openvino")
    if find_spec("nncf"):
        offline_yolo()(weights).export(format="openvino", int8=True, data=weights.with_name("data.yaml"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="yolo26n")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--seconds", type=float, required=True)
    given = parser.parse_args()
    export(train(given.data, given.out, given.model, given.size, given.seconds))
