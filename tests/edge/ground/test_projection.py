import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from edge.ground.optics import Lens, Mount
from edge.ground.pose import Pose, rotation
from edge.ground.projection import View

LENS = Lens(4000, 3000, 2000.0)
BENT = Lens(4000, 3000, 2000.0, (2010.0, 1480.0), (-0.1, 0.02, 0.001, -0.002, 0.001))
angles = st.floats(-0.3, 0.3)


def ground(view, column, row):
    return complex(view.to_ground(np.array([float(column)]), np.array([float(row)]))[0])


def test_the_top_of_a_level_picture_is_ahead_and_its_right_is_to_the_right():
    view = View(LENS, Mount(), Pose(0, 10, 20, 4, yaw_rad=math.pi / 2))  # heading east
    assert ground(view, 2000, 0) == pytest.approx(10 + 23j)
    assert ground(view, 4000, 1500) == pytest.approx(6 + 20j)
    assert view.gsd_mm((0, 0, 4000, 3000)) == pytest.approx(2.0)


def test_pitching_down_moves_the_picture_behind_the_aircraft():
    view = View(LENS, Mount(), Pose(0, 0, 0, 4, pitch_rad=math.radians(-11.6)))
    assert ground(view, 2000, 1500) == pytest.approx(-0.82, abs=0.002)


def test_rolling_right_moves_the_picture_left():
    assert ground(View(LENS, Mount(), Pose(0, 0, 0, 4, roll_rad=math.atan(0.25))), 2000, 1500) == pytest.approx(-1j)


def test_a_gimbal_cancels_tilt_but_its_lever_still_swings():
    view = View(LENS, Mount("gimbal", down_m=0.5), Pose(0, 0, 0, 4, pitch_rad=0.3))
    assert ground(view, 2000, 1500) == pytest.approx(0.5 * math.sin(0.3))


def test_a_forward_mount_looks_forward_however_the_picture_is_turned():
    view = View(LENS, Mount(pitch_deg=45, yaw_deg=90, forward_m=1), Pose(0, 0, 0, 4))
    assert ground(view, 2000, 1500) == pytest.approx(5)


def test_a_rolling_shutter_places_each_row_where_the_vehicle_then_was():
    view = View(Lens(4000, 3000, 2000.0, readout_ms=100), Mount(), Pose(0, 0, 0, 4, north_m_s=5))
    assert ground(view, 2000, 0) == pytest.approx(3 - 0.25)
    assert ground(view, 2000, 3000) == pytest.approx(-3 + 0.25)
    assert view.to_pixels(np.array([2.75 + 0j]))[1][0] == pytest.approx(0, abs=0.5)


def test_the_sky_has_no_ground_and_ground_behind_the_lens_has_no_pixel():
    view = View(LENS, Mount(pitch_deg=80), Pose(0, 0, 0, 4))
    assert np.isnan(ground(view, 2000, 0))
    assert np.isnan(view.to_pixels(np.array([-30 + 0j]))[0][0])


def test_ground_far_outside_the_picture_is_not_folded_into_it_by_distortion():
    view = View(Lens(4000, 3000, 4000.0, distortion=(-0.2, 0, 0, 0, 0)), Mount(), Pose(0, 0, 0, 4))
    assert np.isnan(view.to_pixels(np.array([8.9j]))[0][0])  # the polynomial alone gives the picture's middle


@given(angles, angles, st.floats(-3.2, 3.2))
def test_rotation_agrees_with_scipy(roll, pitch, yaw):
    assert rotation(roll, pitch, yaw) == pytest.approx(Rotation.from_euler("ZYX", [yaw, pitch, roll]).as_matrix())


@given(st.floats(-0.8, 0.8), st.floats(-0.6, 0.6))
def test_distortion_agrees_with_opencv(x, y):
    matrix = np.array([[2000.0, 0, 2010], [0, 2000, 1480], [0, 0, 1]])
    expected, _ = cv2.projectPoints(
        np.array([[x, y, 1.0]]), np.zeros(3), np.zeros(3), matrix, np.array(BENT.distortion)
    )
    assert np.ravel(BENT.to_pixels(np.array([x]), np.array([y]))) == pytest.approx(expected.ravel())


@given(angles, angles, st.floats(-3.2, 3.2), st.floats(0, 4000), st.floats(0, 3000))
def test_a_pixel_comes_back_from_the_ground(roll, pitch, yaw, column, row):
    view = View(BENT, Mount(pitch_deg=3, right_m=0.2), Pose(0, 100, -50, 4, roll / 2, pitch / 2, yaw))
    assert np.ravel(view.to_pixels(np.array([ground(view, column, row)]))) == pytest.approx([column, row], abs=0.05)
