import numpy as np
import pytest

from models.evaluation.spraying import Patches, choose_thresholds, patches_of, spray_report
from tests.edge.vision.colours import NOVEL, ColourModel

GSD_MM = 2.5  # a section is 200 px wide and a step 16 px long


def field(*patches):
    """Return 1.5 m by 2 m with one-step patches of (step, section, true class, colour)."""
    rgb, truth = np.full((800, 600, 3), (200, 0, 0), np.uint8), np.zeros((800, 600), np.uint8)
    for step, section, label, colour in patches:
        place = np.s_[16 * step : 16 * step + 16, 200 * section + 80 : 200 * section + 120]
        rgb[place], truth[place] = colour, label
    return patches_of(ColourModel(gsd_mm=GSD_MM), rgb, truth, GSD_MM)


def manifest(**fields):
    return ColourModel(gsd_mm=GSD_MM, **fields).manifest


def test_one_weed_opens_one_section_for_a_fifth_of_a_metre():
    metrics = spray_report(manifest(), field((10, 1, 1, (0, 200, 0)))).metrics
    assert metrics["weed_hit"] == 1
    assert metrics["area_sprayed"] == metrics["product_used"] == pytest.approx(0.5 * 0.2 / 3)


def test_the_wrong_product_and_ground_not_seen_are_misses():
    patches = field((5, 0, 1, (0, 200, 200)), (15, 0, 1, (0, 0, 200)), (25, 0, 1, NOVEL), (35, 0, 2, (0, 0, 200)))
    metrics = spray_report(manifest(), patches).metrics
    assert metrics["weed_hit"] == 0.5
    assert (metrics["area_sprayed"], metrics["product_used"]) == pytest.approx((3 / 30, 4 / 30))


def test_the_threshold_drops_just_far_enough_to_hit_a_faint_weed():
    patches = field((5, 0, 1, (0, 200, 0)), (25, 1, 1, (200, 51, 0)), (40, 2, 0, (200, 30, 0)))
    thresholds = choose_thresholds(manifest(), patches)
    assert thresholds == {"green": 0.2, "blue": 0.2}
    metrics = spray_report(manifest(thresholds=thresholds), patches).metrics
    assert (metrics["weed_hit"], metrics["area_sprayed"]) == pytest.approx((1, 2 / 30))


def test_a_weed_that_would_cost_the_whole_field_is_given_up():
    false_alarms = [(step, 2, 0, (200, 60, 0)) for step in range(50)]
    patches = field((5, 0, 1, (0, 100, 0)), (25, 1, 1, (200, 51, 0)), *false_alarms)
    assert choose_thresholds(manifest(), patches)["green"] == pytest.approx(100 / 255, abs=0.001)


@pytest.mark.parametrize(("false_alarms", "threshold"), [(3, 0.2), (5, 100 / 255)])
def test_the_last_weeds_are_sprayed_only_if_they_are_worth_their_ground(false_alarms, threshold):
    # The faint tenth weed adds 0.04 to the wanted hit, which is worth 0.08 of the ground. Each patch wets 1/60.
    clear = [(5 * place + 2, 0, 1, (0, 100, 0)) for place in range(9)]
    faint = [(5 * place + 2, 2, int(place == 0), (200, 51, 0)) for place in range(1 + false_alarms)]
    patches = Patches.joined([field(*clear, *faint), field()])
    assert choose_thresholds(manifest(), patches)["green"] == pytest.approx(threshold, abs=0.001)


def test_with_no_weeds_to_judge_by_the_threshold_stays_at_a_half():
    assert choose_thresholds(manifest(), field())["green"] == pytest.approx(0.5, abs=0.003)
    assert spray_report(manifest(), field()).metrics == {"area_sprayed": 0, "product_used": 0}
