import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.ground.pose import Pose
from edge.rig.schema import Vehicle
from edge.spray.dose import STROKE, DoseMap
from spotwing.setup.reference import reference_rig
from tests.edge.spray.field import Patches, drive, sprayer_for

WEEDS = Patches(grass=[(-99, 99, -99, 99)])
EDGES_M = np.linspace(-1, 1, 5)


@given(st.floats(0.6, 4.0), st.floats(-1.2, 1.2), st.floats(-1.0, 1.0), st.sampled_from(["copter", "rover"]))
def test_no_part_of_an_open_section_gets_over_1_3_times_the_dose(speed, crab, turn, kind):
    velocity = speed * np.exp(1j * crab)
    pose = Pose(0.0, 0, 0, 4, north_m_s=velocity.real, east_m_s=velocity.imag, yaw_rad_s=turn)
    (step,) = drive(sprayer_for(replace(reference_rig(), vehicle=Vehicle(kind)), 3.0), WEEDS, lambda _: pose, 0.02)
    swept_m_s = velocity.real - turn * EDGES_M
    for section, window in enumerate(step.windows[:4]):
        slowest_m_s = swept_m_s[section : section + 2].min()
        assert not (window and slowest_m_s < 3.0 / 1.3)
        assert window or slowest_m_s < 3.0 / 1.2 or abs(crab) > 0.6


def test_a_braking_vehicle_closes_its_valves_before_the_spray_that_lands_is_too_heavy():
    def braking(time_s):
        late_s = max(time_s - 0.5, 0.0)
        return Pose(time_s, 3 * time_s - 1.25 * late_s**2, 0, 4, north_m_s=3 - 2.5 * late_s)

    steps = drive(sprayer_for(speed=3.0), WEEDS, braking, 1.5)
    closed_s = max(spray.close_s for step in steps for spray in step.finished)
    assert 3.0 / 1.3 <= braking(closed_s + 0.09).north_m_s < 2.7


def test_too_light_a_dose_is_sprayed_and_recorded():
    (step,) = drive(sprayer_for(speed=3.0), WEEDS, lambda t: Pose(t, 0, 0, 4, north_m_s=5), 0.02)
    assert all(step.windows[:4]) and step.dose == pytest.approx(0.6)


@given(st.floats(-3.2, 3.2), st.floats(-0.6, 0.6), st.floats(0.1, 30), st.floats(-3.2, 3.2))
def test_a_line_crosses_a_stroke_where_shapely_says(yaw, crab, length_m, way_rad):
    start, half, way = 300 - 70j, 0.25j * np.exp(1j * yaw), np.exp(1j * way_rad)
    end, dose = start + length_m * np.exp(1j * (yaw + crab)), DoseMap()
    dose.restore(np.array([(2, start, end, half)], STROKE))
    origin = start + 0.37 * (end - start) + 0.4 * half
    found = dose.crossings(np.array([origin]), np.array([way]), 1.0)
    stroke = shapely.Polygon(np.array([start - half, start + half, end + half, end - half]).view(float).reshape(4, 2))
    line = shapely.LineString(np.array([origin - way, origin + way]).view(float).reshape(2, 2))
    assert set(found.products) == {4}
    assert (found.to_m.clip(-1, 1) - found.from_m.clip(-1, 1)).sum() == pytest.approx(
        line.intersection(stroke).length, abs=0.01
    )
