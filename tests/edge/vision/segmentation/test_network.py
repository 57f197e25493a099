"""The one-pass engine, through the built-in leaf model and version 1's `soybean`."""

from pathlib import Path

import numpy as np

from edge.vision.loading import load_model
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores


def test_coffee_lesions_is_accurate(data):
    model = load_model("coffee-lesions")
    pairs = [sample.read() for sample in read_mask_set(data / "coffee-lesions").test]
    assert mask_scores(sum(confusion(truth, model.scan(rgb).mask, 3) for rgb, truth in pairs))["mean_iou"] >= 0.90


def test_a_version_1_weed_model_still_leaves_other_ground_unseen():
    model = load_model(Path(__file__).parents[3] / "formats/version-1/soybean.spotwing")
    oranges = np.full((320, 320, 3), (240, 140, 20), np.uint8)
    assert (model.scan(oranges).not_seen, model.scan(oranges, guess=True).not_seen) == (1, 0)
