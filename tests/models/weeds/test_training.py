import numpy as np
import pytest
import torch

from edge.bundle.archive import read_bundle
from edge.vision.loading import load_model
from models.datasets.masks import read_mask_set
from models.segmenter.photos import Photos
from models.training.options import TrainOptions
from models.weeds import training
from models.weeds.guard import Ground, known_field
from models.weeds.loss import weed_loss
from spotwing.sim.world.drawn import draw_frames
from spotwing.training import finish, train_bundle
from spotwing.training.verdict import verdict_lines
from tests.models.segmenter.fields import draw_photo, write_set


def test_a_field_whose_soil_is_not_its_first_class_is_learnt_guarded_and_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CROPS", dict.fromkeys(("cpu", "cuda"), (96, 8)))
    monkeypatch.setattr(training, "CALIBRATION_BATCHES", 6)
    photos = [draw_photo(seed) for seed in range(8)]
    for photo in photos:
        photo[..., 3] = np.array([1, 0, 2])[photo[..., 3]]
    data = write_set(tmp_path / "field", photos, ("beet", "soil", "thistle"))
    options = TrainOptions(steps=60, crop="beet", gsd_mm=2.4)
    bundle = finish(train_bundle("segmenter", data, options), data, tmp_path / "field.spotwing")
    model, fresh = load_model(tmp_path / "field.spotwing"), draw_photo(99)
    assert model.classes == ("soil", "beet", "thistle") and "GrowingSoy" in bundle.manifest.credit
    mask = model.scan(fresh[..., :3]).mask
    for label in range(3):
        found, true = mask == label, fresh[..., 3] == label
        assert (found & true).sum() / (found | true).sum() > 0.75
    assert model.scan(next(draw_frames(0, 1))[0]).not_seen == 1
    assert "hits 100%" in "".join(verdict_lines(bundle.manifest))
    assert len(read_mask_set(data).val) == bundle.manifest.training["held_out"]["photos"]


def test_each_class_starts_as_its_namesake_or_else_by_its_role():
    classes, options = ("soil", "grass", "maize", "thistle"), TrainOptions(crop="maize")
    assert training._sources(read_bundle("plants"), classes, options) == [1, 0, 1]
    assert training._sources(read_bundle("soybean"), classes, options) == [1, 0, 2]


@pytest.mark.parametrize(("radius", "gsd_mm", "zoom"), [(3, 2.5, 1), (3, 0.3, 1), (40, 2.5, 1), (60, 0.3, 0.25)])
def test_photos_are_never_enlarged_and_reduced_only_if_their_plants_allow(radius, gsd_mm, zoom):
    photos = [draw_photo(seed, (256, 256), radius, (1, 2)) for seed in range(3)]
    assert training.working_zoom(Photos(("soil", "crop", "weed"), photos, []), gsd_mm) == pytest.approx(zoom, rel=0.51)


def test_unlabelled_pixels_teach_nothing():
    network = training.pretrained_network()
    rgb = torch.from_numpy(next(draw_frames(0, 1))[0][:128, :128].copy()).permute(2, 0, 1)[None].float()
    weed_loss(network, rgb, torch.full((1, 1, 128, 128), 255.0), 1.0).backward()
    labelled = training.pretrained_network()
    weed_loss(labelled, rgb, torch.ones(1, 1, 128, 128), 1.0).backward()
    assert network.close.plant.bias.grad.abs().sum() < 0.05 * labelled.close.plant.bias.grad.abs().sum()


@pytest.mark.parametrize("photos", [1, 2, 40])
def test_the_guard_knows_its_field_from_any_number_of_photos_and_even_if_it_was_pretrained_on_it(photos):
    rng = np.random.default_rng(0)
    own, other, unseen = np.eye(16, dtype=np.float32)[:3]

    def patches(centre, count=8):
        return np.float32(centre + rng.normal(0, 0.1, (count, 16)))

    ground = [Ground(photo, patches(own)) for photo in range(photos) for _ in range(4)]
    pretrained = np.array([[patches(centre).mean(0) for _ in range(30)] for centre in (own, other)])
    field = known_field(ground, pretrained, [])
    assert np.mean([field.novelty(patches(own)) < 1 for _ in range(50)]) > 0.8
    assert min(field.novelty(patches(centre, count)) for centre in (other, unseen) for count in (3, 8)) > 1
