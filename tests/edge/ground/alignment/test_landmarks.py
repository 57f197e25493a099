import numpy as np
import pytest
from scipy import ndimage

from edge.ground.alignment.landmarks import Landmarks
from edge.ground.optics import Lens, Mount
from edge.ground.pose import Pose
from edge.ground.projection import View

LENS = Lens(960, 720, 400.0)  # 1 cm a pixel from 4 m
GROUND = (128 + 150 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2000, 1600)), 2.0)).astype(np.uint8)


def test_the_wander_of_a_fix_between_two_passes_is_found():
    landmarks, wander = Landmarks(LENS, 4.0), 0.5 - 0.7j

    def see(time_s, north_m, east_m, error):
        top, left = round(1500 - 100 * north_m) - 360, round(700 + 100 * east_m) - 480
        rgb = np.dstack([GROUND[top : top + 720, left : left + 960]] * 3)
        landmarks.step(View(LENS, Mount(), Pose(time_s, north_m + error.real, east_m + error.imag, 4.0)), lambda _: rgb)

    for step in range(10):
        see(step, step, 0.0, 0j)
    for step in range(10):
        see(10 + step, 9 - step, 1.5, wander * min(step / 6, 1))
    assert landmarks.drift == pytest.approx(-wander, abs=0.05)
