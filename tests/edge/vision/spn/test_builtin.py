"""The shipped SPN bundles, on pictures that they were not trained on."""

import numpy as np
import pytest
from sklearn.metrics import jaccard_score

import spotwing
from edge.camera.photos import find_photos, read_photo
from models.datasets.masks import read_mask_set
from spotwing.sim.world.drawn import CLASSES, draw_frames


@pytest.fixture(scope="module")
def model():
    return spotwing.load("soybean-spn")


def mean_iou(truths, masks):
    truth, found = (np.array(each)[:, 2::5, 2::5].reshape(-1) for each in (truths, masks))
    return jaccard_score(truth, found, labels=range(4), average="macro")


def test_soybean_spn_classes_real_frames_and_sees_nearly_all_of_them(model, data):
    photos, truths = zip(*(sample.read() for sample in read_mask_set(data / "soybean").test), strict=True)
    found = [model.scan(rgb) for rgb in photos]
    assert mean_iou(truths, [each.mask for each in found]) > 0.6
    assert np.mean([each.not_seen for each in found]) < 0.02


@pytest.mark.parametrize("folder", ["citrus/test", "blackgram-diseases/test", "geotagged"])
def test_soybean_spn_finds_hardly_any_weeds_in_pictures_of_other_things(model, data, folder):
    covers = [model.scan(read_photo(path)).cover for path in find_photos(data / folder)]
    assert np.mean([cover["grass"] + cover["broadleaf"] for cover in covers]) < 0.02


def test_demo_classes_a_field_drawn_from_another_seed():
    model = spotwing.load("demo")
    pictures, truths = zip(*draw_frames(7, 6), strict=True)
    assert tuple(model.classes) == CLASSES
    assert mean_iou(truths, [model.scan(rgb).mask for rgb in pictures]) > 0.7


@pytest.mark.parametrize(("height", "width"), [(1, 1), (7, 300), (25, 23), (641, 333)])
def test_odd_sizes_give_a_mask_of_that_size(model, height, width):
    rgb = np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)
    assert model.scan(rgb, guess=True).mask.shape == (height, width)
