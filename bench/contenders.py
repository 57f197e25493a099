"""Spotwing and the peers that more than one comparison uses, each with its best ordinary settings."""

import configparser
import contextlib
import io
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

import spotwing
from bench.harness import Contender, Run, Setup
from edge.camera.photos import read_photo

TILE_PX = 640


def spotwing_scan(model: str | Path, threads: int, provider: str | None = "cpu", **options: Any) -> Run:
    return partial(spotwing.load(model, threads=threads, provider=provider).scan, **options)


def spotwing_mask(model: str | Path, threads: int) -> Run:
    scan = spotwing_scan(model, threads)
    return lambda rgb: scan(rgb).mask


def _decode(threads: int) -> Run:
    return simplejpeg.decode_jpeg


JPEG_DECODER = Contender("JPEG decode alone", _decode, Path.read_bytes)


def read_bgr(path: Path) -> np.ndarray:
    return np.ascontiguousarray(read_photo(path)[..., ::-1])


def open_weed_locator(peers: Path | None, threads: int) -> Run:
    """`exhsv` with the thresholds of its own general configuration. It takes BGR and returns contours first."""
    checkout = peers / "owl" if peers else None
    if checkout is None or not checkout.is_dir():
        raise FileNotFoundError("give --peers a folder in which `owl` is a checkout of OpenWeedLocator")
    sys.path.insert(0, str(checkout))
    import cv2
    from utils.greenonbrown import GreenOnBrown

    cv2.setNumThreads(threads)
    configuration = configparser.ConfigParser()
    configuration.read(checkout / "config" / "GENERAL_CONFIG.ini")
    limits = {key: int(value) for key, value in configuration["GreenOnBrown"].items() if value.isdigit()}
    return partial(GreenOnBrown("exhsv").inference, algorithm="exhsv", **limits)


def untrained_yolo(setup: Setup, name: str = "yolo26n", size_px: int = TILE_PX) -> Path:
    """Return a YOLO in ONNX. Its weights are random, so it finds nothing and pays nothing to merge boxes."""
    path = setup.scratch / f"{name}.onnx"
    if not path.exists():
        from bench.train_yolo import offline_yolo

        with contextlib.redirect_stdout(io.StringIO()):
            yolo = offline_yolo()
            yolo(f"{name}.yaml").save(path.with_suffix(".pt"))
            yolo(path.with_suffix(".pt")).export(format="onnx", imgsz=size_px, verbose=False)
    return path


def ultralytics_yolo(graph: Path, size_px: int, threads: int, task: str = "detect", **options: Any) -> Run:
    """Ultralytics' own prediction on an ONNX file. It takes BGR."""
    return partial(_yolo(graph, threads, task).predict, imgsz=size_px, verbose=False, device="cpu", **options)


def sahi_yolo(graph: Path, tile_px: int, threads: int, overlap: float = 0.2, least_score: float = 0.25) -> Run:
    """SAHI over Ultralytics on an ONNX file or an OpenVINO folder, without its extra pass over the whole frame."""
    model = _yolo(graph, threads)
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    detector = AutoDetectionModel.from_pretrained(
        "ultralytics", model=model, confidence_threshold=least_score, device="cpu", image_size=tile_px
    )
    return partial(
        get_sliced_prediction,
        detection_model=detector,
        slice_height=tile_px,
        slice_width=tile_px,
        overlap_height_ratio=overlap,
        overlap_width_ratio=overlap,
        perform_standard_pred=False,
        verbose=0,
    )


def _yolo(graph: Path, threads: int, task: str = "detect") -> Any:
    import onnxruntime

    from bench.train_yolo import offline_yolo

    # Ultralytics has no setting for this, and ONNX Runtime would start a spinning thread for each core of the machine.
    options, session = onnxruntime.SessionOptions(), onnxruntime.InferenceSession
    options.intra_op_num_threads = threads
    onnxruntime.InferenceSession = lambda path, *_, **__: session(path, options, ["CPUExecutionProvider"])
    os.environ["YOLO_VERBOSE"] = "False"
    return offline_yolo()(str(graph), task=task)
