from functools import partial
from pathlib import Path

import numpy as np
import pytest

from edge.bundle.archive import read_bundle, write_bundle
from edge.errors import InputError
from edge.vision.loading import build_model
from edge.vision.model import Resources
from export.segmenter import bundling
from models.segmenter import recipes
from models.segmenter.fusion import Fusion
from models.segmenter.training import plan_run
from models.training.loop import TrainingResult
from models.training.options import TrainOptions
from spotwing import training
from tests.models.segmenter.fields import draw_photo, write_set

train_bundle = partial(training.train_bundle, "segmenter")
LESIONS = ("table", "leaf", "lesion")


@pytest.fixture(autouse=True)
def small_crops(monkeypatch):
    monkeypatch.setattr(recipes, "_CROP_PX", 96)
    monkeypatch.setattr(recipes, "_LEAN_CROP_PX", 96)
    monkeypatch.setattr(recipes, "_LEAN_BATCH", 8)
    monkeypatch.setattr(bundling, "_CALIBRATION_BATCHES", 6)


@pytest.fixture
def leaves(tmp_path):
    return write_set(tmp_path / "leaves", [draw_photo(seed, (96, 64), 16) for seed in range(4)], LESIONS)


@pytest.mark.parametrize("recipe", ["paper", "unet"])
def test_the_other_recipes_export_and_run_at_any_size(leaves, recipe, monkeypatch):
    monkeypatch.setattr(recipes, "_BATCH", 2)
    bundle = train_bundle(leaves, TrainOptions(recipe=recipe, steps=2))
    findings = build_model(bundle, Resources()).scan(draw_photo(0, (101, 75))[..., :3])
    assert findings.mask.shape == (75, 101)
    assert findings.not_seen == 0


def test_the_fusion_network_learns_every_class(leaves, monkeypatch):
    monkeypatch.setattr(recipes, "_CROP_PX", 64)
    monkeypatch.setattr(recipes, "_BATCH", 4)
    run = plan_run(leaves, TrainOptions(recipe="paper", steps=60))
    run.train()
    assert run.outcomes["training"].score > 0.7  # a class that is never found holds it under 2/3


def test_progressive_tuning_releases_layers_from_the_head_until_the_loss_stops_falling(leaves, monkeypatch):
    scores, trainable = iter([-0.9, -0.5, -0.6, -0.1]), []

    def fit(network, *_):
        trainable.append([all(w.requires_grad for w in group.parameters()) for group in network.release_order()])
        network.classifier.bias.data.fill_(len(trainable))
        return TrainingResult(score=next(scores))

    monkeypatch.setattr(recipes, "fit", fit)
    run = plan_run(leaves, TrainOptions(recipe="paper"))
    run.start = Fusion(5).state_dict()
    assert run.train().classifier.bias.tolist() == [2, 2, 2]
    assert trainable == [[True] * count + [False] * (8 - count) for count in (1, 2, 3)]


def test_a_bundle_of_another_network_cannot_be_started_from(leaves, tmp_path):
    write_bundle(read_bundle("coffee-lesions"), start := tmp_path / "lean.spotwing")
    with pytest.raises(InputError, match="holds no fusion network"):
        train_bundle(leaves, TrainOptions(recipe="paper", start_from=start))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "fast"}, "the segmenter has default, imagenet, paper"),
        ({"recipe": "paper-transfer"}, "needs --start-from"),
        ({"others": (Path("roads"),)}, "classes every pixel"),
    ],
)
def test_options_that_do_not_go_together_are_refused(leaves, options, message):
    with pytest.raises(InputError, match=message):
        train_bundle(leaves, TrainOptions(**options))


def test_one_photo_is_too_few(tmp_path):
    with pytest.raises(InputError, match="at least two labelled photos"):
        train_bundle(write_set(tmp_path, [draw_photo(0)]), TrainOptions())


def test_a_photo_with_no_mask_is_named(leaves):
    (leaves / "2_mask.png").unlink()
    with pytest.raises(InputError, match=r"2\.jpg: has no mask"):
        train_bundle(leaves, TrainOptions())


def test_a_class_missing_from_training_is_refused_and_from_validation_is_reported(tmp_path, capsys):
    without, complete = [draw_photo(0, labels=[1])], [draw_photo(1)]
    with pytest.raises(InputError, match="no training photo shows thistle"):
        train_bundle(write_set(tmp_path / "a", without + complete), TrainOptions())
    plan_run(write_set(tmp_path / "b", complete + without), TrainOptions())
    assert "no validation photo shows thistle" in capsys.readouterr().err


def test_photos_that_would_not_fit_in_memory_are_refused_before_they_are_read(leaves, monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: int(np.sqrt(50_000)))
    with pytest.raises(InputError, match="fewer or smaller photos"):
        train_bundle(leaves, TrainOptions())
