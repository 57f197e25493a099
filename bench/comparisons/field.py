"""Finding weeds in a decoded 12 MP frame."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench import contenders
from bench.frames import FIRST_WEED, field_frames
from bench.harness import Contender, Result, Run, Setup, race
from edge.vision.findings import NOT_SEEN
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores, scores_by_class


def compare(setup: Setup) -> Iterator[tuple[str, list[Result]]]:
    soybean = setup.data / "soybean"
    field = [contenders.JPEG_DECODER]
    for name in ("green", "soybean-spn", "soybean"):
        start = partial(contenders.spotwing_mask, name)
        field.append(Contender(f"Spotwing {name}", start, accuracy=partial(mask_accuracy, soybean)))
    owl = partial(contenders.open_weed_locator, setup.peers)
    field.append(Contender("OpenWeedLocator exhsv", owl, contenders.read_bgr, partial(_owl_accuracy, soybean)))
    field.append(Contender("scikit-image SLIC alone", _slic, most_runs=1))
    try:
        graph = contenders.untrained_yolo(setup)
    except ImportError as error:
        print(f"SAHI and Ultralytics are left out: {error}")
    else:
        field.append(Contender("SAHI with YOLO26n", partial(contenders.sahi_yolo, graph, contenders.TILE_PX)))
        shrunk = partial(contenders.ultralytics_yolo, graph, contenders.TILE_PX)
        field.append(Contender("Ultralytics YOLO26n, shrunk to 640 px", shrunk, contenders.read_bgr))
    yield "A 4000×3000 field frame", race(field, field_frames(setup), setup)


def _slic(threads: int) -> Run:
    from skimage.segmentation import slic

    return partial(slic, n_segments=300, compactness=10)


def mask_accuracy(data: Path, mask_of: Run) -> dict[str, float]:
    """Score masks on the test split. One that has only soil and plants gets no mean IoU."""
    data_set = read_mask_set(data)
    plants = every = np.int64(0)
    for sample in data_set.test:
        rgb, truth = sample.read()
        mask = mask_of(rgb)
        plants += confusion(truth > 0, (mask > 0) & (mask != NOT_SEEN), 2)
        every += confusion(truth, mask, len(data_set.classes))
    mean_iou = {"mean IoU": mask_scores(every)["mean_iou"]} if every[:, FIRST_WEED:-1].any() else {}
    return {**mean_iou, "plant IoU": scores_by_class(plants)["iou"][1]}


def _owl_accuracy(data: Path, inference: Run) -> dict[str, float]:
    """Score its contours filled in, which flatters it: the boxes that it sprays are coarser."""
    import cv2

    def mask_of(rgb: np.ndarray) -> np.ndarray:
        outlines = inference(np.ascontiguousarray(rgb[..., ::-1]))[0]
        return cv2.drawContours(np.zeros(rgb.shape[:2], np.uint8), outlines, -1, 1, cv2.FILLED)

    return mask_accuracy(data, mask_of)
