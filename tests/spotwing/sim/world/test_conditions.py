import cmath
import dataclasses
import math

import numpy as np
import pymap3d
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.vision.evidence import Region
from spotwing.sim.world.conditions import CONDITIONS, IDEAL, ROUGH
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.headland import bare_soil
from spotwing.sim.world.motion import Route, true_track
from spotwing.sim.world.rendering import Renderer
from spotwing.sim.world.truth import HOME, Errors, Sensors, TrueState, to_degrees, to_metres
from tests.spotwing.sim.scenes import CLASSES, SMALL_RIG

EXACT = Errors(0, 0, 0, 0)
HOVERING = TrueState(0, 0, 4, 0, 0, 0, 0, 0)


def flown(places, conditions, seed=0, speed_m_s=5.0, step_s=0.02, steered=False):
    route = Route(0j, 4.0, 0.0, steered=steered)
    for place in places:
        route.go(place, 4.0, speed_m_s)
        route.wait(0.5)
    track = true_track(route, conditions, seed)
    return TrueState(*np.array([track(time_s) for time_s in np.arange(0, route.time_s, step_s)]).T)


@settings(max_examples=12)
@given(st.lists(st.complex_numbers(max_magnitude=30), min_size=1, max_size=4), st.sampled_from(list(CONDITIONS)),
       st.integers(0, 99), st.floats(1, 12))  # fmt: skip
def test_a_copter_keeps_to_its_acceleration_and_rate_of_turn(places, name, seed, speed_m_s):
    states = flown(places, CONDITIONS[name], seed, speed_m_s)
    path = states.north_m + 1j * states.east_m
    assert np.abs(np.diff(path, 2)).max() / 0.02**2 <= 2.5
    assert np.degrees(np.abs(np.diff(states.yaw_rad)).max()) / 0.02 <= 60 + 1e-6
    assert path[-1] + states.fix_error[-1] == pytest.approx(places[-1], abs=0.25)


def test_a_copter_leans_into_its_acceleration_and_its_drag():
    states = flown([60], IDEAL)
    speeds, leans = states.north_m_s.real, -np.tan(states.pitch_rad.real)
    assert leans[len(leans) // 2] == pytest.approx(0.041 * 5, rel=0.01)
    assert leans[99] == pytest.approx(0.041 * speeds[99] + (speeds[100] - speeds[98]) / 0.04 / 9.81, rel=0.01)
    assert leans.min() < -0.1
    assert states.north_m[np.argmax(speeds > 4.999)] == pytest.approx(11, abs=0.3)  # as ArduCopter's SITL takes


def test_a_rover_turns_before_it_drives_and_tilts_with_the_ground():
    states = flown([10j], ROUGH, speed_m_s=2, steered=True)
    moving = np.abs(states.east_m_s) > 0.3
    assert states.yaw_rad[moving] == pytest.approx(math.pi / 2, abs=0.01)
    assert np.tan(states.pitch_rad[moving]) == pytest.approx(states.slope[0].imag, abs=0.001)


def test_the_rough_world_has_the_stated_wind_slope_and_stray():
    states = flown([2000], ROUGH, step_s=0.2)
    assert abs(states.wind.mean()) == pytest.approx(2, abs=0.1)
    assert (states.wind.real.std(), states.east_m.std()) == pytest.approx((0.4, 0.05), rel=0.2)
    assert abs(states.slope[0]) == pytest.approx(0.05)
    assert states.ground_m[-1] == pytest.approx(2000 * states.slope[0].real, abs=0.03)
    assert np.median(states.climb_m_s.real) == pytest.approx(5 * states.slope[0].real, abs=0.01)
    cruise = slice(50, -50)
    drag = np.polyfit((5 - states.wind.real)[cruise], -np.tan(states.pitch_rad.real)[cruise], 1)[0]
    assert 0.03 <= drag <= 0.055


def test_a_plain_fix_wanders_by_a_metre_and_the_vehicle_believes_itself_on_its_line():
    tracks = [flown([300], CONDITIONS["no-rtk"], seed, step_s=10) for seed in range(20)]
    assert np.std([states.east_m.real for states in tracks]) == pytest.approx(1, rel=0.3)
    assert max(np.abs(states.east_m + states.fix_error.imag).max() for states in tracks) < 0.2


def test_the_rough_camera_is_off_by_the_stated_amounts_in_ways_that_the_seed_sets():
    rigs = [ROUGH.true_rig(SMALL_RIG, seed) for seed in range(8)]
    assert {angle for rig in rigs for angle in (rig.mount.roll_deg, rig.mount.pitch_deg, rig.mount.yaw_deg)} == {-2, 2}
    assert {(rig.lens.focal_px, rig.camera.delay_ms) for rig in rigs} == {(392, 40), (408, 40)}
    assert IDEAL.true_rig(SMALL_RIG, 0) == SMALL_RIG


def test_the_rangefinder_reads_short_as_over_a_canopy_and_sometimes_spikes():
    sensors = Sensors(lambda time_s: HOVERING._replace(north_m=5 * time_s), EXACT, 0, ROUGH)
    short_m = 4 - np.array([sensors(0.02 * step).slant_m for step in range(4000)])
    spikes = (short_m < 0) | (short_m > 0.5)
    assert spikes.mean() == pytest.approx(0.02, abs=0.008)
    assert np.percentile(short_m[~spikes], (5, 50, 95)) == pytest.approx((0.025, 0.25, 0.475), abs=0.05)
    assert np.abs(np.diff(short_m[~spikes])).max() < 0.15


def test_the_sensors_meet_sloping_ground():
    # Nose up by 45 degrees, the beam goes north as fast as down, and the ground rises to it by a tenth of that.
    state = HOVERING._replace(pitch_rad=math.pi / 4, slope=0.1 + 0j, ground_m=3.0, climb_m_s=0.5)
    told = Sensors(lambda _: state, EXACT, 0)(0.0)
    assert (told.slant_m, told.above_home_m, told.down_m_s) == pytest.approx((4 / 1.1 * math.sqrt(2), 7, -0.5))


def test_the_camera_meets_sloping_ground():
    field = LabelledField(np.zeros((10, 10, 4), np.uint8), CLASSES, 0.01, 10, 10, heading_rad=1.0)
    renderer = Renderer(field, SMALL_RIG, lambda _: HOVERING._replace(slope=0.1j))
    shown = renderer.locate(0.0, np.array([360.0]), np.array([80.0, 880.0]))[0]  # 45 degrees left and right
    assert np.ravel(field.to_metres(*shown.T)) == pytest.approx([0, 0, -4 / 0.9, 4 / 1.1])


def test_a_headland_is_bare_soil_that_a_frame_shows_nowhere_twice():
    ribbon = np.full((200, 200, 4), 2, np.uint8)
    field = LabelledField(ribbon, CLASSES, 0.01, 200, 200, north_m=-1.0, surround=bare_soil(ribbon, 1000))
    whole = Region(0, 0, 960, 720)
    labels = Renderer(field, SMALL_RIG, lambda _: HOVERING, labels=True).render(0.0, whole)[..., 0]
    assert (labels[260:460, 380:580] == 2).all() and np.count_nonzero(labels) == 200 * 200
    grey = Renderer(dataclasses.replace(field, north_m=50.0), SMALL_RIG, lambda _: HOVERING).render(0.0, whole)[..., 1]
    likeness = np.fft.irfft2(np.abs(np.fft.rfft2(grey - grey.mean(), (1440, 1920))) ** 2)
    assert grey.std() > 5
    assert likeness[60:-60].max() < 0.1 * likeness[0, 0] > likeness[:, 60:-60].max()


@pytest.mark.parametrize("origin", [HOME, (68.0, 179.99, 0.0), (0.0, -70.0, 0.0)])
def test_degrees_and_metres_are_inverses_far_from_the_origin(origin):
    for place in (cmath.rect(20_000, angle) for angle in (0, 1, 2, 4)):
        assert to_metres(origin, *to_degrees(origin, place)) == pytest.approx(place, abs=0.001)
    assert to_degrees(origin, 30 - 40j) == pytest.approx(pymap3d.ned2geodetic(30, -40, 0, *origin)[:2], abs=1e-10)
