"""What `train` does around every recipe. The `green` engine stands in for a trained model."""

import numpy as np
import pytest
from PIL import Image

from edge.bundle.archive import Bundle, read_manifest
from edge.errors import InputError
from tests.spotwing.setup.calling import spotwing

SOIL, FAINT_WEED = (137, 109, 88), (100, 103, 100)  # `green` scores this weed 127 - 4 × (17 - 12) = 107


@pytest.fixture
def field(tmp_path):
    rgb, mask = np.full((640, 640, 3), SOIL, np.uint8), np.zeros((640, 640), np.uint8)
    rgb[64:72, 64:96], mask[64:72, 64:96] = FAINT_WEED, 1
    rgb[(np.arange(640)[:, None] % 8 < 4) & (mask == 0)] = (60, 45, 35)  # or `green` would take the ground for water
    for split in ("train", "val", "test"):
        (tmp_path / split).mkdir()
        Image.fromarray(rgb).save(tmp_path / split / "x.png")
        Image.fromarray(mask + 7 * (split == "test") * mask).save(tmp_path / split / "x_mask.png")  # unreadable
    (tmp_path / "classes.txt").write_text("soil\nthistle")
    return tmp_path


def train(field, monkeypatch, recipe, *options):
    monkeypatch.setattr("spotwing.training.train_bundle", lambda _, *given: recipe(*given))
    return spotwing("train", "spn", field, "--out", field / "mine.spotwing", *options)


def green(data, options):
    options.checkpoints.mkdir()
    settings = {"sensitivity": 0.5, "smallest_px": 0}
    return Bundle(options.manifest(task="mask", engine="green", classes=("soil", "thistle"), settings=settings), {})


def test_a_weed_bundle_gets_its_threshold_and_figures_from_val_alone(field, monkeypatch):
    status, out, _ = train(field, monkeypatch, green, "--weed", "thistle", "--gsd-mm", "2.5", "--credit", "Ann")
    assert status == 0
    manifest = read_manifest(field / "mine.spotwing")
    assert (manifest.name, manifest.gsd_mm, manifest.weeds, manifest.credit) == ("mine", 2.5, ("thistle",), "Ann")
    assert manifest.thresholds["thistle"] == pytest.approx(107 / 255, abs=0.001)
    assert manifest.training["held_out"]["weed_hit"] == 1 and "val_mean_iou" in out
    assert not (field / "mine.spotwing.checkpoints").exists()


def test_a_given_spray_threshold_is_kept_and_measured(field, monkeypatch):
    assert train(field, monkeypatch, green, "--weed", "thistle", "--spray-threshold", "0.6").status == 0
    manifest = read_manifest(field / "mine.spotwing")
    assert manifest.thresholds == {"thistle": 0.6} and manifest.training["held_out"]["weed_hit"] == 0


@pytest.mark.parametrize(("failure", "status"), [(InputError("diverged"), 2), (KeyboardInterrupt(), 130)])
def test_a_failed_run_keeps_its_checkpoints_and_the_earlier_bundle(field, monkeypatch, failure, status):
    def fail(data, options):
        options.checkpoints.mkdir()
        raise failure

    (field / "mine.spotwing").write_bytes(b"earlier")
    assert train(field, monkeypatch, fail).status == status
    assert (field / "mine.spotwing").read_bytes() == b"earlier" and (field / "mine.spotwing.checkpoints").is_dir()
