"""`citrus` and imported YOLO files, beside Ultralytics and SAHI.

The YOLO files are those of `bench.train_yolo`, in the folder `yolo` of --peers.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.contenders import JPEG_DECODER, read_bgr, sahi_yolo, spotwing_scan, ultralytics_yolo
from bench.frames import write_mosaic
from bench.harness import Contender, Result, Run, Setup, race
from bench.tables import markdown
from edge.camera.photos import read_photo
from edge.inference.session import Session
from edge.vision.detection.boxes import Detections, clip
from edge.vision.detection.seams import TileDetections, merge
from edge.vision.model import Resources
from models.datasets.labels import ShapeSample
from models.datasets.shapes import read_shape_set
from models.evaluation.average_precision import LEAST_SCORE, Truth, class_curves, mean_averages

PHOTO_PX, FRAME_PX = 640, 2448
PHOTOS_ACROSS = 4
FRAMES = 4


def compare(setup: Setup) -> Iterator[tuple[str, list[Result] | str]]:
    yield "Merging boxes across seams", merging_table()
    folder = (setup.peers or Path()) / "yolo"
    large, small = folder / "citrus-yolo26n-640-v8.onnx", folder / "citrus-yolo26n-320-v8.onnx"
    if not (large.exists() and small.exists()):
        print(f"The detector's races are left out: train {large.name} and {small.name} with bench.train_yolo.")
        return
    imported, int8 = import_file(large, setup), import_file(large, setup, setup.data / "citrus")
    samples = read_shape_set(setup.data / "citrus").test
    ours, theirs = partial(_our_averages, samples), partial(_ultralytics_averages, samples)
    on_photos = [
        Contender("Spotwing citrus", partial(spotwing_scan, "citrus"), accuracy=ours),
        Contender("Spotwing, YOLO26n at 640 imported", partial(spotwing_scan, imported), accuracy=ours),
        Contender("Spotwing, the same with --int8", partial(spotwing_scan, int8), accuracy=ours),
        Contender("Ultralytics YOLO26n at 640", partial(ultralytics_yolo, large, 640), read_bgr, theirs),
        Contender("Ultralytics YOLO26n at 320", partial(ultralytics_yolo, small, 320), read_bgr, theirs),
        Contender("YOLO26n at 640, its graph alone", partial(_graph_alone, large), _as_batch),
        JPEG_DECODER,
    ]
    yield "A 640×640 citrus photo", race(on_photos, [sample.image for sample in samples[:10]], setup)
    frames = _mosaics(samples, setup)
    ours, theirs = partial(_frame_scores, frames, _our_boxes), partial(_frame_scores, frames, _sahi_boxes)
    on_frames = [
        Contender("Spotwing citrus", partial(spotwing_scan, "citrus"), accuracy=ours),
        Contender("Spotwing, YOLO26n imported", partial(spotwing_scan, imported), accuracy=ours),
        Contender("Spotwing, the same with --int8", partial(spotwing_scan, int8), accuracy=ours),
        Contender("SAHI with YOLO26n", partial(_sahi_with_whole_pass, large), accuracy=theirs),
        JPEG_DECODER,
    ]
    yield "A 2448×2448 mosaic of citrus photos", race(on_frames, list(frames), setup)


def import_file(graph: Path, setup: Setup, int8_data: Path | None = None) -> Path:
    # Imported here, or torch would count in the memory of every contender's process.
    from edge.bundle.archive import write_bundle
    from export.imports.int8 import in_int8
    from export.imports.wrapping import Description, import_bundle
    from models.training.options import TrainOptions

    path = setup.scratch / f"{graph.stem}{'-int8' if int8_data else ''}.spotwing"
    bundle = import_bundle(graph, Description(), TrainOptions(name=graph.stem))
    write_bundle(in_int8(bundle, int8_data) if int8_data else bundle, path)
    return path


def merging_table() -> str:
    """Time orchards of growing size, with a fruit every 50 px, seen in 640 px tiles that overlap by a fifth."""
    rows = []
    for tiles_across in (3, 10, 30):
        side_px, random, sightings = 512 * tiles_across + 128, np.random.default_rng(0), []
        for corner in 512 * np.indices((tiles_across, tiles_across)).reshape(2, -1).T:
            window = np.concatenate([corner, corner + 640]).astype(float)
            starts = 50 * (corner // 50 + np.indices((14, 14)).reshape(2, -1).T)
            pieces = clip(np.concatenate([starts, starts + 40], 1), window)
            pieces = pieces[(pieces[:, 2:] > pieces[:, :2]).all(1)]
            found = Detections(pieces, random.uniform(0.6, 1, len(pieces)), np.zeros(len(pieces), np.intp))
            sightings.append(TileDetections(found, window, 13.0))
        merge(sightings[:2], (side_px, side_px))
        start_s = time.process_time()
        merged = merge(sightings, (side_px, side_px))
        took_s, boxes = time.process_time() - start_s, sum(len(sighting.found) for sighting in sightings)
        fruit = (-(-side_px // 50)) ** 2
        rows.append(
            [f"{boxes:,}", f"{fruit:,}", f"{len(merged):,}", f"{1e3 * took_s:.0f}", f"{1e6 * took_s / boxes:.1f}"]
        )
    return markdown(["Boxes from tiles", "Fruit", "Boxes after merging", "ms", "µs a box"], rows)


def _graph_alone(graph: Path, threads: int) -> Run:
    return Session(graph.read_bytes(), Resources(threads, provider="cpu"), str(graph)).run


def _as_batch(path: Path) -> np.ndarray:
    return read_photo(path).transpose(2, 0, 1)[None].astype(np.float32, order="C") / 255


def _sahi_with_whole_pass(graph: Path, threads: int) -> Run:
    """SAHI's default, which gives it the same 25 tiles and one whole view that Spotwing takes."""
    return partial(sahi_yolo(graph, PHOTO_PX, threads), perform_standard_pred=True)


def _one_class(rows: list[tuple[float, ...]]) -> Detections:
    table = np.reshape(rows, (-1, 5))
    return Detections(table[:, :4], table[:, 4], np.zeros(len(table), np.intp))


def _our_boxes(findings: Any) -> Detections:
    return _one_class([(*box.xyxy, box.score) for box in findings.boxes])


def _sahi_boxes(result: Any) -> Detections:
    return _one_class([(*found.bbox.to_xyxy(), found.score.value) for found in result.object_prediction_list])


def _averages(samples: list[ShapeSample], found: list[Detections]) -> dict[str, float]:
    averages = mean_averages(class_curves(found, [Truth.of(sample.shapes(PHOTO_PX, PHOTO_PX)) for sample in samples]))
    return {"AP50": averages["ap50"], "AP50-95": averages["ap50_95"]}


def _our_averages(samples: list[ShapeSample], scan: Any) -> dict[str, float]:
    scan.func.__self__.least_score = LEAST_SCORE
    return _averages(samples, [_our_boxes(scan(read_photo(sample.image))) for sample in samples])


def _ultralytics_averages(samples: list[ShapeSample], predict: Any) -> dict[str, float]:
    results = [predict(read_bgr(sample.image), conf=LEAST_SCORE)[0] for sample in samples]
    return _averages(samples, [_one_class(result.boxes.data[:, :5].tolist()) for result in results])


def _mosaics(samples: list[ShapeSample], setup: Setup) -> dict[Path, Truth]:
    """Return frames with their labels. A fruit that the frame's edge mostly cuts off counts neither way."""
    frames = {}
    for number in range(FRAMES):
        chosen, path = samples[number::FRAMES][: PHOTOS_ACROSS**2], setup.scratch / f"citrus-{number}.jpg"
        write_mosaic([sample.image for sample in chosen], FRAME_PX, FRAME_PX, path)
        truths = [Truth.of(sample.shapes(PHOTO_PX, PHOTO_PX)) for sample in chosen]
        for place, truth in enumerate(truths):
            truth.xyxy[:] += PHOTO_PX * np.tile(divmod(place, PHOTOS_ACROSS)[::-1], 2)
        whole = Truth(*map(np.concatenate, zip(*truths, strict=True)))
        cut_off = ((whole.xyxy[:, :2] + whole.xyxy[:, 2:]) / 2 > FRAME_PX).any(1)
        frames[path] = whole._replace(xyxy=np.minimum(whole.xyxy, FRAME_PX), ignored=cut_off)
    return frames


def _frame_scores(frames: dict[Path, Truth], boxes_of: Callable[[Any], Detections], run: Run) -> dict[str, float]:
    curves = class_curves([boxes_of(run(read_photo(path))) for path in frames], list(frames.values()))
    return dict(zip(("precision", "recall"), curves[0].coco[0].at(0), strict=True))
