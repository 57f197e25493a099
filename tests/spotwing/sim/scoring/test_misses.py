import dataclasses

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from edge.ground.optics import Mount
from edge.rig.schema import Field
from edge.rig.site import Site
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.flight import fly_virtual
from spotwing.sim.runners.session import in_scratch, simulate
from spotwing.sim.world.oracle import Oracle
from spotwing.sim.world.truth import HOME, shape_in_degrees
from tests.spotwing.sim.scenes import CLASSES, SMALL_RIG, scene, stripe


def causes(outcome):
    missed = outcome.figures["missed"]
    assert sum(missed.values()) == pytest.approx(1 - outcome.figures["weed_hit"])
    assert list(missed.values()) == sorted(missed.values(), reverse=True)
    return missed


def stretch(scenario, from_m, to_m):
    field = scenario.field
    rows = field.length_px - 100 * np.array([from_m, from_m, to_m, to_m])
    return shape_in_degrees(HOME, shapely.Polygon(np.transpose(field.to_metres(rows, np.array([-9, 9, 9, -9]) * 100))))


def test_spray_that_lands_beside_what_was_found_is_aim():
    slow = replace(SMALL_RIG, valves=replace(SMALL_RIG.valves, delay_ms=70))
    assert causes(simulate(scene(metres=6, true_rig=slow)))["aim"] > 0.3


def test_a_model_is_blamed_only_for_the_weeds_that_it_did_not_find():
    class BlindToGrass(Oracle):
        def look(self, rgb, regions, gsd_mm):
            evidence = super().look(rgb, regions, gsd_mm)
            evidence[0].scores[..., 2] = 0
            return evidence

    rig = replace(SMALL_RIG, aim=replace(SMALL_RIG.aim, align=False))
    scenario = scene(metres=6, rig=rig, oracle=False, true_rig=replace(rig, mount=Mount(pitch_deg=-3)))
    missed = causes(in_scratch(scenario, lambda moved: fly_virtual(moved, BlindToGrass(CLASSES))))
    grass, broadleaf = np.bincount(scenario.field.ribbon[..., 3].ravel())[2:]
    assert missed["not found"] == pytest.approx(grass / (grass + broadleaf), abs=0.03)


def test_weeds_that_pass_during_a_hold_count_under_its_name():
    missed = causes(simulate(scene(stripe, 16), fault=FAULTS["rtl"]))
    assert missed["mode not allowed"] == pytest.approx(2 * 5 / 16, abs=0.04)


def test_weeds_that_the_boom_never_crossed_are_between_passes():
    scenario = scene(stripe, 4)
    beside = dataclasses.replace(scenario.field, north_m=30.0, east_m=30.0, heading_rad=0.0)
    outcome = simulate(dataclasses.replace(scenario, field=beside, given_site=Site()))
    assert causes(outcome) == {"between passes": 1} and np.isnan(outcome.figures["weed_hit_under_boom"])


def test_weeds_in_a_zone_or_beyond_the_boundary_are_left_dry_and_named_so():
    scenario = scene(stripe, 12, replace(SMALL_RIG, field=Field(buffer_m=0.5)))
    site = Site((stretch(scenario, -20, 10),), (stretch(scenario, 3, 5),))
    outcome = simulate(dataclasses.replace(scenario, given_site=site))
    missed = causes(outcome)
    assert (missed["no-spray zone"], missed["outside the field"]) == pytest.approx((3 / 12, 2 / 12), abs=0.005)
    assert outcome.figures["outside_m2"] == 0
