import math

import numpy as np
import pytest

from edge.ground.origin import Origin
from edge.ground.pose import Pose, PoseHistory, path_of


def history(*poses):
    poses_so_far = PoseHistory()
    for pose in poses:
        poses_so_far.add(pose)
    return poses_so_far


def test_yaw_is_interpolated_the_short_way_round():
    pose = history(Pose(0, 0, 0, 4, yaw_rad=3.1), Pose(0.1, 1, 0, 4, yaw_rad=-3.1)).at(0.05)
    assert pose.north_m == pytest.approx(0.5)
    assert pose.heading == pytest.approx(-1)


def test_no_pose_is_made_up_before_after_or_inside_a_gap():
    poses = history(Pose(1, 0, 0, 4), Pose(1.02, 0, 0, 4), Pose(2, 0, 0, 4, north_m_s=5))
    assert [poses.at(time_s) for time_s in (0.9, 1.5, 2.01)] == [None] * 3
    assert poses.at(2.01, ahead_s=0.02).north_m == pytest.approx(0.05)


def test_a_pose_that_arrives_out_of_order_is_ignored():
    assert history(Pose(1, 0, 0, 4), Pose(0.9, 7, 0, 4)).newest.north_m == 0


def test_a_steered_vehicle_follows_its_circle():
    pose = Pose(0, 0, 0, 1, north_m_s=2, yaw_rad_s=0.5)  # a right turn about (0, 4)
    path = path_of(np.array([-1j, 1j]), pose, np.array([0.2, 0.4]), steered=True)
    assert np.abs(path - 4j) == pytest.approx(np.array([[5, 3], [5, 3]]), abs=0.002)


def test_a_thousandth_of_a_degree_is_the_ellipsoids_own_length():
    north_m, east_m = Origin(45, 179.9995).to_metres(45.001, -179.9995)
    assert (north_m, east_m) == pytest.approx((111.132, 111.320 * math.cos(math.pi / 4) * 1.00168), abs=0.01)
