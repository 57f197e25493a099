import dataclasses

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import ndimage, stats

from edge.rig.site import Site
from spotwing.sim.scoring.ground import ScoredGround
from spotwing.sim.scoring.plants import plants_hit
from spotwing.sim.scoring.wetting import Pulse, fed, outside_m2, pass_dose_p99, spray_on, sweeps_of
from spotwing.sim.world.conditions import ROUGH
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.truth import HOME, TrueState, shape_in_degrees
from tests.spotwing.sim.scenes import CLASSES, SMALL_RIG, scene

RIG = replace(SMALL_RIG, boom=replace(SMALL_RIG.boom, carry_s=0.0))


def northwards(speed_m_s=5.0, state=None, **changes):
    """A field of 4 m by 2 m, north of HOME, in cells of 1 cm."""
    field = LabelledField(np.zeros((400, 200, 4), np.uint8), CLASSES, 0.01, 200, 200)

    def track(time_s):
        return TrueState(speed_m_s * time_s, 0, 4, 0, 0, 0, speed_m_s, 0)._replace(**state or {})

    return dataclasses.replace(scene(metres=1, rig=RIG), **{"field": field, "track": track} | changes)


def sprayed(scenario, *pulses):
    doses, twice = spray_on(sweeps_of(pulses, scenario.true_rig, scenario.track), scenario, 1)
    return doses[0], twice


def test_a_slower_pass_doses_more():
    dose, twice = sprayed(northwards(2.0), Pulse(1, 0.5, 1.0), Pulse(2, 0.5, 1.0))
    assert dose[200:300, 50:150] == pytest.approx(2.5)
    assert np.count_nonzero(dose) == 100 * 100 and not twice.any()


def test_a_crabbing_boom_doses_more_on_a_narrower_strip():
    dose, _ = sprayed(northwards(state={"yaw_rad": np.pi / 3}), Pulse(1, 0.2, 0.6))
    assert dose[dose > 0] == pytest.approx(2)
    assert np.count_nonzero(dose) == pytest.approx(200 * 25, rel=0.02)


def test_a_turning_boom_doses_more_on_its_inside():
    def circling(time_s):
        yaw = 5 * time_s / 4  # 4 m from a point to the east
        return TrueState(4 * np.sin(yaw), 4 - 4 * np.cos(yaw), 4, 0, 0, yaw, 5 * np.cos(yaw), 5 * np.sin(yaw), 5 / 4)

    dose, _ = sprayed(northwards(track=circling), *(Pulse(section, -0.1, 0.1) for section in range(4)))
    assert dose[-2, [2, 197]] == pytest.approx((4 / 4.975, 4 / 3.025), rel=0.01)


def test_ground_that_two_pulses_wet_has_twice_the_dose():
    dose, twice = sprayed(northwards(), Pulse(1, 0.2, 0.4), Pulse(1, 0.3, 0.5))
    assert np.count_nonzero(twice) == 50 * 50 and dose[twice] == pytest.approx(2)


def test_the_dose_of_one_pass_leaves_overlaps_out():
    sweeps = sweeps_of([Pulse(1, 0.2, 0.4), Pulse(1, 0.3, 0.5)], RIG, northwards(4.0).track)
    assert pass_dose_p99(sweeps, RIG) == pytest.approx(1.25)


def test_wind_moves_the_spray_and_soft_edges_fade_to_half_a_dose():
    dose, _ = sprayed(northwards(state={"wind": 2j}, conditions=ROUGH), Pulse(1, 0.2, 0.6))
    assert np.flatnonzero(dose[200]).tolist() == list(range(80, 130))
    assert dose[200, 80:95] == pytest.approx(stats.norm.cdf(np.arange(15) + 0.5, scale=4), abs=0.01)


def test_spray_outside_the_boundary_or_in_a_zone_is_measured_on_and_off_the_field():
    boundary, zone = (shape_in_degrees(HOME, shapely.box(*box)) for box in ((-9, -9, 6, 9), (1, -9, 2, -0.25)))
    scenario = northwards(given_site=Site((boundary,), (zone,)))
    sweeps = sweeps_of([Pulse(1, 0.0, 1.6)], RIG, scenario.track)
    assert outside_m2(sweeps, scenario) == pytest.approx(2 * 0.5 + 1 * 0.25, abs=1e-3)


def test_an_empty_tank_sprays_nothing_until_it_is_refilled():
    rig = replace(RIG, products=tuple(replace(product, tank_l=1.0, flow_l_min=20.0) for product in RIG.products))
    pulses = [Pulse(0, 0, 2), Pulse(1, 2, 4), Pulse(2, 5, 6), Pulse(4, 5.5, 6), Pulse(0, 9, 10)]
    kept = fed(pulses, northwards(true_rig=rig, refills_s=((7, 8),)))
    assert kept == [Pulse(0, 0, 2), Pulse(1, 2, 3), Pulse(4, 5.5, 6), Pulse(0, 9, 10)]


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(0.05, 0.5))
def test_plants_are_counted_as_scipy_counts_them(seed, cover):
    chance = np.random.default_rng(seed)
    ribbon = np.zeros((20, 150, 4), np.uint8)
    ribbon[..., 3] = chance.integers(1, 4, (20, 150)) * (chance.random((20, 150)) < 2 * cover)
    field = LabelledField(ribbon, CLASSES, 0.009, 50, 50)  # three bands; a plant needs three pixels
    labels, doses = field.sampled(1)[..., 3], (chance.random((2, 60, 50)) < 0.5).astype(np.float32)
    hits = []
    for label, dose in zip((2, 3), doses, strict=True):
        plants, count = ndimage.label(labels == label, np.ones((3, 3)))
        hits += [dose[plants == n].mean() >= 0.5 for n in range(1, count + 1) if np.count_nonzero(plants == n) >= 3]
    assert plants_hit(ScoredGround(northwards(field=field), doses)) == pytest.approx(np.mean(hits), nan_ok=True)
