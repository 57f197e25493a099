"""The guard, through the built-in weed models on real fields."""

from dataclasses import replace

import numpy as np
import pytest

from edge.bundle.archive import pack_array, read_bundle
from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.findings import NOT_SEEN
from edge.vision.loading import load_model
from models.datasets.masks import read_mask_set


@pytest.fixture(scope="module")
def potato():
    return load_model("potato")


@pytest.fixture(scope="module")
def photos(data):
    def read(name):
        samples = read_mask_set(data / name).val
        return [sample.read() for sample in samples[:: len(samples) // 8][:8]]

    return {name: read(name) for name in ("soybean", "potato-uav", "maize-beet", "bean")}


@pytest.mark.parametrize(("name", "own"), [("potato", "potato-uav")])
def test_another_fields_crop_is_not_called_weed(photos, name, own):
    model = load_model(name)
    for field in photos.keys() - {own}:
        crop = np.concatenate([model.scan(rgb).mask[truth == 1] for rgb, truth in photos[field]])
        assert np.mean((crop > 1) & (crop != NOT_SEEN)) < 0.05


@pytest.mark.parametrize("gains", [(0.85, 1, 1.25), (1.2, 1, 0.8), (0.55, 0.55, 0.55)])
def test_its_own_field_is_seen_in_other_light(potato, photos, gains):
    relit = (np.minimum(rgb * gains, 255).astype(np.uint8) for rgb, _ in photos["potato-uav"])
    assert max(potato.scan(rgb).not_seen for rgb in relit) < 0.01


def test_only_the_part_of_a_picture_that_shows_another_crop_is_hidden(potato, photos):
    own, other = (np.hstack([rgb for rgb, _ in photos[name][-3:]]) for name in ("potato-uav", "soybean"))
    rgb = np.hstack([own, other])
    found = potato.scan(rgb)
    assert (found.mask[:, :900] != NOT_SEEN).all() and np.mean(found.mask[:, 1920:] == NOT_SEEN) > 0.99
    assert sum(found.cover.values()) + found.not_seen == pytest.approx(1)
    assert potato.scan(rgb, guess=True).not_seen < 0.01


def test_a_flight_stops_seeing_over_another_crop_and_sees_again_over_its_own(potato, photos):
    own, other = ([rgb for rgb, _ in photos[name][-4:]] for name in ("potato-uav", "soybean"))

    def seen(pictures):
        return [potato.look(rgb, [Region(0, 100, 640, 500)], 2.7)[0].seen.mean() > 0.9 for rgb in pictures]

    potato.forget()
    assert all(seen(own)) and not any(seen(other)[1:]) and all(seen(own)[2:])
    seen(other)
    potato.forget()
    assert all(seen(own))


def test_bare_ground_is_seen(potato):
    soil = (np.array([130, 120, 90]) + np.random.default_rng(0).integers(-10, 11, (256, 256, 1))).astype(np.uint8)
    assert potato.scan(soil).not_seen == 0


@pytest.mark.parametrize("name", ["limits", "whitening", "others"])
def test_a_damaged_guard_is_refused(name):
    bundle = read_bundle("potato")
    members = {**bundle.members, f"guard/{name}.npy": pack_array(np.zeros((8, 2), np.float32))}
    with pytest.raises(InputError, match="damaged"):
        load_model(replace(bundle, members=members))
