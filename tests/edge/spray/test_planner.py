import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.ground.pose import Pose
from edge.ground.zones.permitted import Zones
from edge.rig.schema import Field, Vehicle
from edge.spray.causes import CODES, Cause
from edge.spray.interlocks import Hold
from spotwing.setup.reference import reference_rig
from tests.edge.spray.field import GO, LEAD_S, Patches, drive, sprayer_for, wetted

ROVER = replace(reference_rig(), vehicle=Vehicle("rover", "fixed"))
EVERYWHERE = [(-99, 99, -99, 99)]


def stretches(min_size=0):
    stretch = st.tuples(st.floats(1, 5), st.floats(0.05, 1))
    return st.lists(stretch.map(lambda s: (s[0], s[0] + s[1], 0.1, 0.4)), min_size=min_size, max_size=4)


@pytest.mark.parametrize("speed", [1.0, 5.0, 10.0])
def test_a_weed_is_wetted_by_its_own_section_with_the_margin_at_any_speed(speed):
    (spray,) = wetted(sprayer_for(speed=speed), Patches(broadleaf=[(4, 5, 0.1, 0.4)]), metres=7, speed=speed)
    assert spray == pytest.approx((6, 3.96, 5.04), abs=0.021)


def test_a_small_weed_gets_the_shortest_pulse_centred_on_it():
    ((_, start, end),) = wetted(sprayer_for(), Patches(grass=[(4, 4.05, 0.2, 0.25)]))
    assert 0.2 <= end - start <= 0.25
    assert (start + end) / 2 == pytest.approx(4.025, abs=0.02)


def test_a_gap_too_short_for_the_valve_is_sprayed_through():
    assert len(wetted(sprayer_for(), Patches(grass=[(4, 4.5, 0.1, 0.4), (4.7, 5, 0.1, 0.4)]))) == 1


@given(stretches(1), stretches(), stretches())
def test_unseen_ground_and_the_crops_buffer_stay_dry_and_pulses_are_long_enough(grass, unseen, crop):
    sprays = wetted(sprayer_for(crop_safe=False), Patches(grass, crop=crop, unseen=unseen), metres=7)
    barred = [patch[:2] for patch in unseen] + [(south - 0.13, north + 0.13) for south, north, *_ in crop]
    for _, start, end in sprays:
        assert end - start >= 0.2 - 1e-9
        assert all(end <= south or start >= north for south, north in barred)


@given(stretches(1))
def test_every_weed_on_open_ground_is_wetted_whole(grass):
    sprays = wetted(sprayer_for(), Patches(grass), metres=8)
    assert all(any(start <= south and north <= end for _, start, end in sprays) for south, north, *_ in grass)


def test_a_harmful_product_keeps_off_crop_beside_its_section_and_a_safe_one_does_not_care():
    ground = Patches(grass=[(4, 5, 0.1, 0.4)], crop=[(0, 9, 0.6, 0.9)])
    assert wetted(sprayer_for(crop_safe=False), ground) == []
    assert len(wetted(sprayer_for(), ground)) == 1


def test_products_overlap_only_if_declared_compatible():
    ground = Patches(grass=[(4, 5, 0.1, 0.4)], broadleaf=[(4.5, 6, 0.1, 0.4)])
    (_, _, grass_end), (_, broadleaf_start, _) = wetted(sprayer_for(compatible_with=()), ground)
    assert grass_end < broadleaf_start < 5.2
    assert wetted(sprayer_for(), ground)[1][1] < 4.5


def test_spray_stops_at_a_no_spray_zone_and_its_buffer_and_at_the_boundary():
    sprayer = sprayer_for()
    sprayer.zones = Zones.around([shapely.box(-9, -9, 9, 15.5)], [shapely.box(-9, 6, 9, 7)], buffer_m=1)
    before, after = wetted(sprayer, Patches(grass=[(2, 99, 0.1, 0.4)]), metres=18, conditions=GO._replace(margin_m=0.5))
    assert 4.4 < before[2] <= 4.5 and 8.5 <= after[1] < 8.9 and 14.9 < after[2] <= 15


def test_a_zone_under_one_end_of_the_boom_closes_only_that_end():
    sprayer = sprayer_for()
    sprayer.zones = Zones(no_spray=shapely.box(0.9, -99, 9, 99))
    assert {section for section, *_ in wetted(sprayer, Patches(grass=[(4, 5, -1, 1)]))} == {0, 1, 2}


def test_an_overlapping_pass_treats_nothing_twice_but_a_neighbouring_one_is_not_barred():
    sprayer, ground = sprayer_for(), Patches(grass=[(4, 5, -9, 9)])
    assert len(wetted(sprayer, ground)) == 4
    assert wetted(sprayer, ground, start_s=10) == []
    assert len(wetted(sprayer, ground, east_m=2.0, start_s=20)) == 4
    assert {section for section, *_ in wetted(sprayer, ground, east_m=-1.25, start_s=30)} == {0, 1}


@pytest.mark.parametrize(
    ("overlap_m", "weed_m", "worth", "opens"),
    [(0.15, 0.05, 0.5, False), (0.15, 0.25, 0.5, True), (0.15, 0.05, 0.0, True), (0.01, 0.05, 0.5, True),
     (0.3, 0.2, 0.0, False)],
)  # fmt: skip
def test_a_section_crosses_a_seam_only_for_weeds_that_are_worth_the_double_dose(overlap_m, weed_m, worth, opens):
    rig = reference_rig()
    sprayer, east_m = sprayer_for(replace(rig, aim=replace(rig.aim, seam_worth=worth))), 2.0 - overlap_m
    wetted(sprayer, Patches(grass=[(2, 8, 0.6, 0.9)]))
    weed = Patches(grass=[(5, 5 + weed_m, east_m - 0.53 - weed_m, east_m - 0.53)])
    assert bool(wetted(sprayer, weed, east_m=east_m, start_s=10)) == opens


def test_the_margin_of_a_treated_weed_is_not_sprayed_on_its_own():
    sprayer = sprayer_for()
    wetted(sprayer, Patches(grass=[(4, 5, 0.1, 0.4)]))
    unsure = GO._replace(drift_errors_m=(0.03, 0.0))
    assert wetted(sprayer, Patches(grass=[(4, 5.05, 0.1, 0.4)]), start_s=10, conditions=unsure) == []


@given(st.floats(-3.2, 3.2))
def test_passes_one_boom_apart_do_not_bar_each_other_on_any_heading(yaw):
    sprayer, heading = sprayer_for(), np.exp(1j * yaw)

    def lane(right_m, start_s):
        def pose_at(time_s):
            place = heading * complex(5 * (time_s - start_s), right_m)
            return Pose(time_s, place.real, place.imag, 4, 0, 0, yaw, 5 * heading.real, 5 * heading.imag)

        return drive(sprayer, Patches(EVERYWHERE), pose_at, 0.6, start_s)

    lane(0.0, 0.0)
    sprayer.decide(5.0, None, GO, Patches(), None)
    assert all(all(step.windows[:4]) for step in lane(1.98, 10.0))


def test_swaying_to_and_fro_over_a_weed_treats_it_once():
    def swaying(time_s):
        return Pose(time_s, math.sin(2 * time_s), 0, 4, north_m_s=2 * math.cos(2 * time_s))

    steps = drive(sprayer_for(speed=1), Patches(grass=[(0.3, 0.5, 0.1, 0.4)]), swaying, 10)
    assert sum(len(step.finished) for step in steps) == 1


def test_a_model_that_calls_everything_a_weed_is_stopped_and_the_hold_ends_with_the_weeds():
    def flying(time_s):
        return Pose(time_s, 5 * time_s, 0, 4, north_m_s=5)

    holds = [step.hold for step in drive(sprayer_for(), Patches(grass=[(-9, 40, -9, 9)]), flying, 10)]
    assert 17 < 0.1 * holds.index(Hold.SHARE) < 19
    assert set(holds[190:390]) == {Hold.SHARE}
    assert holds[-1] is None


def test_the_tank_runs_out_after_its_litres():
    sprays = wetted(sprayer_for(tank_l=0.01, flow_l_min=0.6), Patches(grass=[(1, 99, 0.1, 0.4)]))
    assert sprays == [pytest.approx((2, 0.96, 5.96), abs=0.15)]


def test_in_a_turn_each_nozzle_is_timed_by_its_own_speed():
    def turning(time_s):  # clockwise about a point 3 m to the right, so the left nozzle is the fastest
        heading = np.exp(0.5j * time_s)
        place = 3j - 3j * heading
        return Pose(time_s, place.real, place.imag, 4, 0, 0, 0.5 * time_s, 1.5 * heading.real, 1.5 * heading.imag, 0.5)

    steps = drive(sprayer_for(ROVER, 1.2), Patches(grass=[(1, 9, 2.8, 3.2)]), turning, 4.5)
    seconds = {spray.section: spray.close_s - spray.open_s for step in steps for spray in step.finished}
    assert seconds[0] == pytest.approx(0.4 / 1.75 + 0.08 / 1.875, abs=0.03)
    assert seconds[3] == pytest.approx(0.4 / 1.0 + 0.08 / 1.125, abs=0.03)


def test_a_rovers_inner_nozzle_stays_closed_while_it_swings_backwards():
    steps = drive(
        sprayer_for(ROVER, 0.6), Patches(EVERYWHERE), lambda t: Pose(t, 0, 0, 4, north_m_s=0.6, yaw_rad_s=1.5), 0.1
    )
    assert [window is not None for window in steps[-1].windows[:4]] == [True, True, False, False]


def test_nothing_sprays_in_reverse():
    def backing(time_s):
        return Pose(time_s, -2 * time_s, 0, 4, north_m_s=-2)

    assert drive(sprayer_for(ROVER, 2), Patches(EVERYWHERE), backing, 0.1)[-1].hold is Hold.REVERSE
    assert drive(sprayer_for(speed=2), Patches(EVERYWHERE), backing, 0.1)[-1].hold is Hold.HEADING


@pytest.mark.parametrize(
    ("sprayer", "ground", "cause"),
    [
        (sprayer_for(), Patches(EVERYWHERE, unseen=[(-9, 9, 0.2, 0.3)]), Cause.NOT_SEEN),
        (sprayer_for(crop_safe=False), Patches(EVERYWHERE, crop=[(-9, 9, 0.2, 0.3)]), Cause.CROP_BUFFER),
    ],
)
def test_a_section_that_stays_closed_over_a_weed_says_why(sprayer, ground, cause):
    step = drive(sprayer, ground, lambda t: Pose(t, 5 * t, 0, 4, north_m_s=5), 0.06)[-1]
    assert list(step.closed[:4]) == [0, 0, CODES[cause], 0]


def test_a_harmful_product_keeps_its_buffer_from_ground_that_was_not_seen_unless_the_field_is_fallow():
    ground = Patches(grass=[(4, 5, 0.1, 0.4)], unseen=[(0, 9, 0.6, 0.9)])
    assert wetted(sprayer_for(crop_safe=False), ground) == []
    assert len(wetted(sprayer_for(replace(reference_rig(), field=Field("fallow")), crop_safe=False), ground)) == 1


def under_late_frames(ahead_m, grass):
    """Return the stretches sprayed when each frame, ten a second, shows only this much beyond the spray."""
    sprayer, sprays = sprayer_for(), []

    class Unrolling(Patches):
        def flags_at(self, points, since_s):
            return np.where(points.real < frontier_m, super().flags_at(points, since_s), 0)

    for tick in range(70):
        now_s, frontier_m = 0.02 * tick, 5 * (0.1 * (tick // 5) + LEAD_S) + ahead_m
        sprayer.ground_changed()
        step = sprayer.decide(now_s, Pose(now_s, 5 * now_s, 0, 4, north_m_s=5), GO, Unrolling(grass), None)
        assert all(5 * (window[1] + LEAD_S) <= frontier_m + 0.011 for window in step.windows if window)
        sprays += [(5 * (spray.open_s + LEAD_S), 5 * (spray.close_s + LEAD_S)) for spray in step.finished]
    return sprays


@given(st.floats(0.4, 0.9), stretches(1))
def test_ground_that_frames_reach_only_just_in_time_is_sprayed_no_further_than_they_have(ahead_m, grass):
    sprays = under_late_frames(ahead_m, grass)
    assert ahead_m < 0.62 or all(any(start <= north - 0.02 <= end for start, end in sprays) for _, north, *_ in grass)


def test_a_burst_goes_on_through_a_frame_that_comes_a_little_late():
    ((start_m, end_m),) = under_late_frames(0.42, [(2.1, 4.6, 0.1, 0.4)])
    assert start_m <= 2.1 and end_m >= 4.6
