import msgspec
import numpy as np
import pytest
from PIL import Image

from models.evaluation.trial import HeldOut, SizeClass, spray_trial
from spotwing.training.verdict import verdict_lines
from tests.edge.vision.colours import ColourModel


def verdict(gsd_mm=2.4, labels="labelled", **changes):
    sizes = [SizeClass(2, 40, 37), SizeClass(10, 10, 10), SizeClass(100, 0, 0)]
    trial = msgspec.structs.replace(HeldOut("val", 8, 40, 0.97, 0.25, 0.2, sizes), **changes)
    manifest = ColourModel(gsd_mm=gsd_mm, training={"held_out": msgspec.to_builtins(trial)}).manifest
    return "\n".join(verdict_lines(manifest, labels))


def test_a_good_model_is_told_with_its_split_savings_sizes_and_scale():
    text = verdict()
    for part in ("8 labelled photos of the val", "hits 97%", "saves 75%", "2 to 10 cm²: 37 of 40", "Verdict: good"):
        assert part in text
    assert "suits every preset" in text


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"weed_hit": 0.48, "area_sprayed": 0.86, "training_photos": 13}, "only 13 photos"),
        ({"area_sprayed": 0.71, "least_area": 0.56}, "so weedy"),
        ({"area_sprayed": 0.5}, "ground that has no weed"),
        ({"area_sprayed": 0.95, "least_area": 0.9}, "spray all of it"),
        ({"sizes": [SizeClass(2, 50, 20)]}, "30 of 50 weed plants"),
    ],
)
def test_a_poor_model_is_called_poor_with_what_to_do(changes, advice):
    assert "Verdict: poor" in (text := verdict(**changes)) and advice in text


def test_photos_without_weeds_prove_nothing():
    assert "Verdict: unproven" in verdict(weed_hit=None, sizes=[SizeClass(2, 0, 0)])


def test_close_ups_are_told_the_height_at_which_they_would_fly():
    assert "suits no preset" in (text := verdict(gsd_mm=0.4)) and "pi5-gs 0.7 m" in text  # 0.4 mm × 1739 px


def test_weeds_are_counted_by_size(tmp_path):
    model = ColourModel(gsd_mm=2.5)
    rgb, mask = np.full((640, 400, 3), (200, 0, 0), np.uint8), np.zeros((640, 400), np.uint8)
    for top, side, found in ((32, 8, True), (192, 8, False), (352, 16, True), (544, 4, False)):  # 4, 4, 16 and 1 cm²
        mask[top : top + side, 96 : 96 + side] = 1
        rgb[top : top + side, 96 : 96 + side] = (0, 200, 0) if found else (200, 0, 0)
    for name in "ab":
        Image.fromarray(rgb).save(tmp_path / f"{name}.png")
        Image.fromarray(mask).save(tmp_path / f"{name}_mask.png")
    sizes = spray_trial(model, tmp_path).summary(model.manifest).sizes
    assert sizes == [SizeClass(2, 2, 1), SizeClass(10, 1, 1), SizeClass(100, 0, 0)]
