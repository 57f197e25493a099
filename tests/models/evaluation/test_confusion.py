import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from models.evaluation.confusion import class_scores, confusion, mask_scores
from models.evaluation.segments import segment_confusion
from tests.edge.vision.colours import BLUE, GREEN, ground


@given(st.integers(0, 10**6))
def test_scores_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth, predicted = np.arange(60) % 4, random.choice([0, 1, 2, 3, 255], 60, p=[0.5, 0.3, 0.1, 0.02, 0.08])
    counts = confusion(np.append(truth, 255), np.append(predicted, 1), 4)  # the last pixel is unlabelled
    macro = {"labels": range(4), "average": "macro", "zero_division": 0}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, predicted, **macro)
    accuracy, iou = metrics.accuracy_score(truth, predicted), metrics.jaccard_score(truth, predicted, **macro)
    assert list(class_scores(counts).values()) == pytest.approx([accuracy, precision, recall, f1])
    assert list(mask_scores(counts).values())[:3] == pytest.approx([accuracy, recall, iou])


def test_iou_is_weighted_by_area_and_an_absent_class_does_not_count():
    scores = mask_scores(confusion([0, 0, 0, 1], [0, 0, 1, 1], 3))
    assert scores["mean_iou"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert scores["weighted_iou"] == pytest.approx(0.75 * 2 / 3 + 0.25 * 1 / 2)


def test_only_pure_segments_are_counted_each_by_its_majority():
    rgb, truth = ground(96, 288), np.zeros((96, 288), np.uint8)
    rgb[:, 96:192], truth[:, 96:192] = GREEN, 1
    rgb[:, 192:], truth[::2, 192:] = BLUE, 1
    mask = np.ones_like(truth)
    mask[::4] = 0
    assert segment_confusion(rgb, truth, mask, 2).tolist() == [[0, 4, 0], [0, 4, 0]]
