import io

import numpy as np
import pytest
import torch
from PIL import Image

from edge.errors import InputError
from models.training import augment, backbones


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_smeared_point_is_a_line_that_keeps_its_light_and_its_centre():
    points = torch.zeros(64, 3, 21, 21)
    points[..., 10, 10] = 1
    spread = augment.smear(points, 9, share=1.0)[:, 0].numpy().reshape(64, -1)
    places = np.indices((21, 21)).reshape(2, -1) - 10
    assert spread.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.abs(spread @ places.T).max() < 1e-5
    across, along = np.array([np.linalg.eigvalsh(np.cov(places, aweights=w, ddof=0)) for w in spread]).T
    assert across.max() < 0.3
    assert along.max() == pytest.approx(9**2 / 12, rel=0.15)  # the variance of an even line


def test_pictures_outside_the_share_are_not_smeared():
    rgb = 255 * torch.rand(4, 3, 16, 16)
    assert torch.allclose(augment.smear(rgb, 9, share=0.0), rgb)


def test_compression_harms_a_picture_about_as_much_as_real_jpeg():
    rgb = augment.coarsen(255 * torch.rand(1, 3, 64, 64), 3).round()
    picture = rgb[0].permute(1, 2, 0).byte().numpy()

    def jpeg_error(quality):
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.abs(np.asarray(Image.open(file), float) - picture).mean()

    worst = (augment.compress(rgb.expand(32, -1, -1, -1)) - rgb).abs().mean((1, 2, 3)).max()
    assert jpeg_error(95) < worst < jpeg_error(20)


def test_each_picture_gets_its_own_light_within_the_range_of_a_camera():
    lit = augment.add_noise(augment.relight((255 * torch.rand(1, 3, 8, 8)).expand(50, -1, -1, -1)))
    assert lit.min() >= 0 and lit.max() <= 255
    brightness = lit.mean((1, 2, 3))
    assert 1.7 < brightness.max() / brightness.min() < 2.8


def test_weights_that_cannot_be_fetched_give_the_way_out(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route to host")

    monkeypatch.setattr(backbones.timm, "create_model", offline)
    with pytest.raises(InputError, match=r"resnet18: .*no route to host.*HF_HOME"):
        backbones.pretrained("resnet18")
