from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from edge.bundle.manifest import Manifest
from edge.errors import InputError
from edge.vision.findings import NOT_SEEN, Box, Findings
from models.datasets.formats.legend import UNLABELLED
from spotwing.teach.teacher import Teacher
from tests.spotwing.teach.fields import field, greenness

RGB, TRUTH = field(0)
SCORES = greenness(RGB)


def teacher(findings, classes, crop=None, weeds=("weed",)):
    task = "boxes" if findings.mask is None else "mask"
    manifest = Manifest(name="yolo", task=task, engine="any", classes=classes, crop=crop, weeds=weeds)
    model = SimpleNamespace(manifest=manifest, classes=classes, source="yolo", scan=lambda *_, **__: findings)
    return Teacher(model, "beet")


def boxes(name, label):
    found = ndimage.find_objects(ndimage.label(label == TRUTH)[0])
    return [Box(name, 0.9, (across.start, down.start, across.stop, down.stop)) for down, across in found]


def test_boxes_become_the_outlines_of_the_plants_in_them():
    both = teacher(Findings(boxes=boxes("weed", 2) + boxes("Crop", 1)), ("weed", "Crop"), "Crop")
    assert both.classes == ("soil", "beet", "weed") and np.array_equal(both.mask(RGB, SCORES, None), TRUTH)


def test_unmarked_plants_are_the_crop_only_if_the_model_knows_no_crop():
    weeds = Findings(boxes=boxes("weed", 2))
    assert np.array_equal(teacher(weeds, ("weed",)).mask(RGB, SCORES, None), TRUTH)
    unsure = np.where(TRUTH == 1, UNLABELLED, TRUTH)
    assert np.array_equal(teacher(weeds, ("weed", "beet"), "beet").mask(RGB, SCORES, None), unsure)


def test_a_box_around_what_is_not_green_is_still_taught():
    mask = teacher(Findings(boxes=[Box("weed", 0.9, (40, 100, 60, 120))]), ("weed",)).mask(RGB, SCORES, None)
    assert mask[110, 50] == 2 and mask[100, 40] == 0


def test_a_mask_keeps_its_outlines_and_what_it_did_not_see_is_not_taught():
    found = (TRUTH == 2).astype(np.uint8)
    found[-64:] = NOT_SEEN
    mask = teacher(Findings(mask=found), ("background", "weed")).mask(RGB, SCORES, None)
    assert np.array_equal(mask[:-64], TRUTH[:-64]) and (mask[-64:] == UNLABELLED).all()


@pytest.mark.parametrize(
    ("classes", "crop", "weeds", "cause"),
    [
        (("orange",), None, (), "finds no weeds"),
        (("plant",), None, ("plant",), "calls every plant a weed"),
        (("soybean", "weed"), "soybean", ("weed",), "its crop is soybean, not beet"),
    ],
)
def test_a_model_that_would_teach_it_to_spray_the_crop_is_refused(classes, crop, weeds, cause):
    with pytest.raises(InputError, match=cause):
        teacher(Findings(boxes=[]), classes, crop, weeds)
