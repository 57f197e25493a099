import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge.vision.detection.boxes import Detections
from models.datasets.labels import Shape
from models.evaluation.average_precision import Truth, class_curves, mean_averages


def detections(*rows):
    """Each row is left, top, right, bottom, score, class."""
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.intp))


def scene(random, apart):
    """Return labelled boxes, and guesses that miss some, repeat some and invent others."""
    count = random.integers(0, 12)
    starts = 200 * np.arange(count)[:, None] + np.zeros(2) if apart else random.uniform(0, 60, (count, 2))
    xyxy = np.concatenate([starts, starts + random.uniform(30, 60, (count, 2))], 1)
    shapes = [Shape(random.integers(3), tuple(box), crowd=not apart and random.random() < 0.1) for box in xyxy]
    rows = [
        (*(shape.xyxy + random.normal(0, 4, 4)), random.random(), shape.label if random.random() < 0.9 else 0)
        for shape in shapes
        for _ in range(random.integers(3) if apart else random.choice([0, 1, 2, 70], p=[0.2, 0.5, 0.27, 0.03]))
    ]
    return detections(*rows), Truth.of(shapes)


def reference(found, truths, recalls=None):
    """Return pycocotools' precisions, as (overlaps, recalls, classes)."""

    def entry(image, box, label, **more):
        width, height = box[2:] - box[:2]
        return {"image_id": image, "category_id": int(label), "bbox": [*box[:2], width, height], "area": 1, **more}

    labelled = COCO()
    annotations = [
        entry(image, box, label, iscrowd=int(crowd))
        for image, truth in enumerate(truths)
        for box, label, crowd in zip(truth.xyxy, truth.labels, truth.crowd, strict=True)
    ]
    labelled.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": label} for label in range(3)],
        "annotations": [{**annotation, "id": number} for number, annotation in enumerate(annotations, 1)],
    }
    labelled.createIndex()
    guesses = [
        entry(image, box, label, score=score)
        for image, boxes in enumerate(found)
        for box, label, score in zip(boxes.xyxy, boxes.labels, boxes.scores, strict=True)
    ]
    evaluation = COCOeval(labelled, labelled.loadRes(guesses), "bbox")
    if recalls is not None:
        evaluation.params.recThrs = recalls
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, -1]


@pytest.mark.parametrize("seed", range(4))
def test_coco_averages_equal_those_of_pycocotools_with_crowds_and_over_100_guesses(seed):
    random = np.random.default_rng(seed)
    found, truths = zip(*(scene(random, apart=False) for _ in range(15)), strict=True)
    averages, expected = mean_averages(class_curves(found, truths)), reference(found, truths)
    assert (averages["ap50"], averages["ap50_95"]) == pytest.approx((expected[0].mean(), expected.mean()), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_voc_average_equals_that_of_pycocotools_at_11_recalls_where_objects_lie_apart(seed):
    random = np.random.default_rng(seed)
    found, truths = zip(*(scene(random, apart=True) for _ in range(15)), strict=True)
    expected = reference(found, truths, np.arange(11) / 10)[0].mean()
    assert mean_averages(class_curves(found, truths))["voc_ap"] == pytest.approx(expected, abs=1e-9)


def test_a_second_guess_at_one_fruit_is_wrong_for_voc_but_may_take_the_neighbour_for_coco():
    truth = Truth.of([Shape(0, (0, 0, 100, 100)), Shape(0, (20, 0, 120, 100))])
    averages = mean_averages(class_curves([detections((0, 0, 100, 100, 0.9, 0), (2, 0, 102, 100, 0.8, 0))], [truth]))
    assert (averages["voc_ap"], averages["ap50"]) == pytest.approx((6 / 11, 1.0))


def test_difficult_objects_neither_earn_nor_cost():
    shapes = [
        Shape(0, (0, 0, 9, 9)),
        Shape(0, (20, 0, 29, 9), difficult=True),
        Shape(0, (40, 0, 49, 9), difficult=True),
    ]
    found = detections((20, 0, 29, 9, 0.9, 0), (0, 0, 9, 9, 0.5, 0))
    assert mean_averages(class_curves([found], [Truth.of(shapes)])) == {"ap50": 1, "ap50_95": 1, "voc_ap": 1}


def test_finding_nothing_scores_zero():
    curves = class_curves([detections()], [Truth.of([Shape(0, (0, 0, 9, 9))])])
    assert mean_averages(curves) == {"ap50": 0, "ap50_95": 0, "voc_ap": 0}


def test_all_300_fruit_of_one_tree_can_be_found():
    boxes = [(10 * index, 0, 10 * index + 9, 9) for index in range(300)]
    curves = class_curves([detections(*((*box, 0.9, 0) for box in boxes))], [Truth.of([Shape(0, b) for b in boxes])])
    assert mean_averages(curves)["ap50"] == 1
