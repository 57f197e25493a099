import numpy as np
import pytest

from models.evaluation.spraying import Patches, choose_thresholds, levels_of, pass_over
from tests.edge.vision.colours import NOVEL, ColourModel

GSD_MM = 1.5625  # a section is 320 px wide and a step 16 px long
SPRAY = 0.5 * 0.225 / 3  # of the field, for one weed


def field(*patches):
    """Return 1.5 m by 2 m with one-step patches of (step, section, true class, colour)."""
    rgb, truth = np.full((1280, 960, 3), (200, 0, 0), np.uint8), np.zeros((1280, 960), np.uint8)
    for step, section, label, colour in patches:
        place = np.s_[16 * step : 16 * step + 16, 320 * section + 120 : 320 * section + 200]
        rgb[place], truth[place] = colour, label
    return pass_over(ColourModel(gsd_mm=GSD_MM), rgb, GSD_MM).patches(truth)


def manifest(**fields):
    return ColourModel(gsd_mm=GSD_MM, **fields).manifest


def shares(patches, **fields):
    return patches.shares(levels_of(manifest(**fields)))


def test_one_weed_opens_one_section_for_its_length_and_a_tenth_of_a_metre_each_way():
    metrics = shares(field((10, 1, 1, (0, 200, 0))))
    assert metrics["weed_hit"] == 1
    assert metrics["area_sprayed"] == pytest.approx(SPRAY)


@pytest.mark.parametrize(("apart", "steps"), [(17, 26), (18, 18)])
def test_a_gap_too_short_for_a_valve_to_rest_in_is_sprayed(apart, steps):
    metrics = shares(field((10, 1, 1, (0, 200, 0)), (10 + apart, 1, 1, (0, 200, 0))))
    assert metrics["area_sprayed"] == pytest.approx(SPRAY * steps / 9)


def test_the_wrong_product_and_ground_not_seen_are_misses():
    patches = field((5, 0, 1, (0, 200, 200)), (25, 0, 1, (0, 0, 200)), (45, 0, 1, NOVEL), (65, 0, 2, (0, 0, 200)))
    metrics = shares(patches)
    assert metrics["weed_hit"] == 0.5
    assert metrics["area_sprayed"] == pytest.approx(3 * SPRAY)


def test_the_threshold_drops_just_far_enough_to_hit_a_faint_weed():
    patches = field((5, 0, 1, (0, 200, 0)), (25, 1, 1, (200, 51, 0)), (40, 2, 0, (200, 30, 0)))
    thresholds = choose_thresholds(manifest(), patches).thresholds
    assert thresholds == {"green": 0.2, "blue": 0.2}
    metrics = shares(patches, thresholds=thresholds)
    assert (metrics["weed_hit"], metrics["area_sprayed"]) == pytest.approx((1, 2 * SPRAY))


def test_a_weed_that_would_cost_a_third_of_the_field_is_given_up():
    false_alarms = [(step, 2, 0, (200, 60, 0)) for step in range(80)]
    patches = field((5, 0, 1, (0, 100, 0)), (25, 1, 1, (200, 51, 0)), *false_alarms)
    assert choose_thresholds(manifest(), patches).thresholds["green"] == pytest.approx(100 / 255, abs=0.001)


@pytest.mark.parametrize(("clear", "threshold"), [(15, 0.2), (39, 100 / 255)])
def test_the_threshold_goes_no_lower_than_a_hit_of_95_percent_needs(clear, threshold):
    patches = Patches.joined([field((5, 0, 1, (0, 100, 0)))] * clear + [field((5, 0, 1, (200, 51, 0)))])
    assert choose_thresholds(manifest(), patches).thresholds["green"] == pytest.approx(threshold, abs=0.001)


def test_seedlings_lower_the_threshold_though_they_add_little_area():
    patches = field((5, 0, 1, (0, 200, 0)))
    assert choose_thresholds(manifest(), patches, [200, 51]).thresholds["green"] == 0.2


def test_with_no_weeds_to_judge_by_the_threshold_stays_at_a_half():
    assert choose_thresholds(manifest(), field()).thresholds["green"] == pytest.approx(0.5, abs=0.003)
    assert shares(field())["area_sprayed"] == 0
