import numpy as np
import pytest

from models.evaluation.spraying import choose_thresholds, spray_report
from tests.edge.vision.colours import STRANGE, ColourModel

GSD_MM = 2.5  # a section is 200 px wide and a step 16 px long


def field(*patches):
    """Return 1.5 m by 2 m with one-step patches of (step, section, true class, colour)."""
    rgb, truth = np.full((800, 600, 3), (200, 0, 0), np.uint8), np.zeros((800, 600), np.uint8)
    for step, section, label, colour in patches:
        place = np.s_[16 * step : 16 * step + 16, 200 * section + 80 : 200 * section + 120]
        rgb[place], truth[place] = colour, label
    return [(rgb, truth)]


def model(**fields):
    return ColourModel(gsd_mm=GSD_MM, **fields)


def test_one_weed_opens_one_section_for_a_fifth_of_a_metre():
    metrics = spray_report(model(), field((10, 1, 1, (0, 200, 0))), GSD_MM).metrics
    assert metrics["weed_hit"] == 1
    assert metrics["area_sprayed"] == metrics["product_used"] == pytest.approx(0.5 * 0.2 / 3)


def test_the_wrong_product_and_ground_not_seen_are_misses():
    pairs = field((5, 0, 1, (0, 200, 200)), (15, 0, 1, (0, 0, 200)), (25, 0, 1, STRANGE), (35, 0, 2, (0, 0, 200)))
    metrics = spray_report(model(), pairs, GSD_MM).metrics
    assert metrics["weed_hit"] == 0.5
    assert (metrics["area_sprayed"], metrics["product_used"]) == pytest.approx((3 / 30, 4 / 30))


def test_the_threshold_drops_just_far_enough_to_hit_a_faint_weed():
    pairs = field((5, 0, 1, (0, 200, 0)), (25, 1, 1, (200, 51, 0)), (40, 2, 0, (200, 30, 0)))
    thresholds = choose_thresholds(model(), pairs, GSD_MM)
    assert thresholds == {"green": 0.2, "blue": 0.2}
    metrics = spray_report(model(thresholds=thresholds), pairs, GSD_MM).metrics
    assert (metrics["weed_hit"], metrics["area_sprayed"]) == pytest.approx((1, 2 / 30))


def test_a_weed_that_would_cost_the_whole_field_is_given_up():
    false_alarms = [(step, 2, 0, (200, 60, 0)) for step in range(50)]
    pairs = field((5, 0, 1, (0, 100, 0)), (25, 1, 1, (200, 51, 0)), *false_alarms)
    assert choose_thresholds(model(), pairs, GSD_MM)["green"] == pytest.approx(100 / 255, abs=0.001)


def test_with_no_weeds_to_judge_by_the_threshold_stays_at_a_half():
    assert choose_thresholds(model(), field(), GSD_MM)["green"] == pytest.approx(0.5, abs=0.003)
    assert spray_report(model(), field(), GSD_MM).metrics == {"area_sprayed": 0, "product_used": 0}
