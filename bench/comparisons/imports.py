"""Imported YOLO files against Ultralytics' own predictions, for every ONNX file in the folder `yolo` of --peers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import spotwing
from bench.comparisons.detector import import_file
from bench.harness import Setup
from bench.tables import markdown
from bench.train_yolo import offline_yolo
from edge.camera.photos import find_photos, read_photo
from edge.vision.detection.boxes import iou

PHOTOS = 12
# Square photos need no padding and little resampling, which would leave the usual mistakes untested.
CROPS = (np.s_[:, :], np.s_[100:511, :601], np.s_[:277, 200:403])
HEADER = (
    "File",
    "Boxes: theirs / ours / theirs paired",
    "Corner px, median / most",
    "Score, median / most",
    "Mask IoU",
)


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    graphs = sorted(((setup.peers or Path()) / "yolo").glob("*.onnx"))
    if not graphs:
        print("The check of imports is left out: make YOLO files with bench.train_yolo.")
        return
    yield "Imports against Ultralytics' predictions", markdown(HEADER, [_agreement(graph, setup) for graph in graphs])


def _agreement(graph: Path, setup: Setup) -> list[str]:
    model = spotwing.load(import_file(graph, setup), provider="cpu")
    masks = model.manifest.task == "mask"
    peer = offline_yolo()(str(graph), task="segment" if masks else "detect")
    predict = partial(peer.predict, imgsz=model.manifest.settings["width_px"], retina_masks=True, rect=False)
    folder = setup.data / ("citrus/valid/images" if "citrus" in model.classes else "soybean/val/images")
    their_count = our_count = shared_px = either_px = 0
    corner_gaps, score_gaps = [], []
    for index, photo in enumerate(find_photos(folder)[: PHOTOS * len(CROPS)]):
        rgb = np.ascontiguousarray(read_photo(photo)[CROPS[index % len(CROPS)]])
        ours = model.scan(rgb)
        (theirs,) = predict(np.ascontiguousarray(rgb[..., ::-1]), verbose=False)
        their_count, our_count = their_count + len(theirs.boxes), our_count + len(ours.boxes)
        for *xyxy, score, label in theirs.boxes.data.tolist():
            alike = [box for box in ours.boxes if box.class_name == theirs.names[int(label)]]
            alike = [box for box in alike if iou(np.array(box.xyxy), np.array(xyxy)) > 0.9]
            if nearest := min(alike, key=lambda box: abs(box.score - score), default=None):
                corner_gaps.append(np.abs(np.subtract(nearest.xyxy, xyxy)).max())
                score_gaps.append(abs(nearest.score - score))
        if masks:
            their_mask = theirs.masks.data.numpy().any(0) if theirs.masks else np.zeros(rgb.shape[:2], bool)
            shared_px += np.count_nonzero(their_mask & (ours.mask > 0))
            either_px += np.count_nonzero(their_mask | (ours.mask > 0))
    return [
        graph.name,
        f"{their_count} / {our_count} / {len(corner_gaps)}",
        f"{np.median(corner_gaps):.2f} / {max(corner_gaps, default=np.nan):.2f}",
        f"{np.median(score_gaps):.4f} / {max(score_gaps, default=np.nan):.4f}",
        f"{shared_px / either_px:.3f}" if either_px else "",
    ]
