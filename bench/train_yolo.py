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
import numpy as np
import torch
from PIL import Image

from edge.camera.photos import read_photo
from edge.files import replacing
from models.datasets.labels import ShapeSample
from models.evaluation.boxes import read_box_set

PASSES_PER_EPOCH = 8  # on a small data set, validating and saving after every pass would take half of the time
ON_A_CPU = {"batch": 8, "close_mosaic": 1, "warmup_epochs": 0.3, "amp": False}  # many small steps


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


def train(data: Path, out: Path, model: str, size_px: int, parts: int, **budget: Any) -> Path:
    """Return the weights that validated best. Photos are cut into `parts` along each side, and keep their scale."""
    data_set = read_box_set(data)
    for split in ("train", "val"):
        for number, sample in enumerate(data_set.split(split)):
            _write_parts(sample, parts, out / "data" / split, number)
    described = {"path": str((out / "data").resolve()), "train": ["train/images"] * PASSES_PER_EPOCH}
    (out / "data.yaml").write_text(json.dumps(described | {"val": "val/images", "names": data_set.classes}))
    options = {"batch": 32, "close_mosaic": 3, "amp": "bf16"} if torch.cuda.is_available() else ON_A_CPU
    offline_yolo()(f"{model}.yaml").train(
        data=out / "data.yaml",
        imgsz=size_px // parts,
        nbs=options["batch"],
        cache="ram",
        deterministic=False,
        pretrained=False,
        plots=False,
        project=out.resolve(),
        name="run",
        **options | budget,
    )
    return Path(shutil.copy(out / "run/weights/best.pt", out / f"{data.name}-{model}-{size_px}.pt"))


def _write_parts(sample: ShapeSample, parts: int, folder: Path, number: int) -> None:
    rgb = read_photo(sample.image)
    height, width = (side // parts for side in rgb.shape[:2])
    for row, column in np.ndindex(parts, parts):
        with replacing(folder / "images" / f"{number}-{row}-{column}.png") as path:
            Image.fromarray(rgb[row * height :, column * width :][:height, :width]).save(path)
        lines = []
        for shape in sample.shares:
            a, b, c, d = (parts * np.array(shape.xyxy) - (column, row) * 2).clip(0, 1)
            if min((c - a) * width, (d - b) * height) >= 4:
                lines.append(f"{shape.label} {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n")
        with replacing(folder / "labels" / f"{number}-{row}-{column}.txt") as path:
            path.write_text("".join(lines))


def export(weights: Path, size_px: int) -> None:
    """Write the two ONNX layouts beside the weights, NMS-free and as YOLOv8 has it, and OpenVINO's two forms."""
    for suffix, nms in (("-v8.onnx", None), ("-end2end.onnx", False)):
        Path(offline_yolo()(weights).export(format="onnx", imgsz=size_px, nms=nms)).replace(
            weights.with_name(weights.stem + suffix)
        )
    offline_yolo()(weights).export(format="openvino", imgsz=size_px)
    if find_spec("nncf"):
        offline_yolo()(weights).export(format="openvino", imgsz=size_px, int8=True, data=weights.with_name("data.yaml"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="yolo26n")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--parts", type=int, default=1, help="cut photos into this many along each side")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--seconds", type=float)
    length.add_argument("--epochs", type=int, help=f"each of {PASSES_PER_EPOCH} passes")
    given = parser.parse_args()
    budget = {"epochs": given.epochs} if given.epochs else {"time": given.seconds / 3600}
    export(train(given.data, given.out, given.model, given.size, given.parts, **budget), given.size)
