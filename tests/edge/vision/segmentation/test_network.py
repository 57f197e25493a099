"""The one-pass engine, through the built-in leaf model."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.bundle.archive import read_bundle
from edge.vision.loading import build_model, load_model
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores


def test_coffee_lesions_is_accurate(data):
    model = load_model("coffee-lesions")
    pairs = [sample.read() for sample in read_mask_set(data / "coffee-lesions").test]
    assert mask_scores(sum(confusion(truth, model.scan(rgb).mask, 3) for rgb, truth in pairs))["mean_iou"] >= 0.90


@pytest.mark.parametrize(("limit", "not_seen"), [(1e9, 0), (-1e9, 1)])
def test_a_version_1_weed_model_still_leaves_ground_above_its_limit_unseen(limit, not_seen):
    bundle = read_bundle("coffee-lesions")
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | {"strangest": limit})
    model, rgb = build_model(replace(bundle, manifest=manifest)), np.full((64, 96, 3), 120, np.uint8)
    assert (model.scan(rgb).not_seen, model.scan(rgb, guess=True).not_seen) == (not_seen, 0)
