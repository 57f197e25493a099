import numpy as np
import pytest
from scipy import ndimage

from edge.ground.alignment.landmarks import Drift, Landmarks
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
    assert landmarks.drift.now == pytest.approx(-wander, abs=0.05)


def test_a_steady_wander_is_followed_without_lag_and_with_less_noise_than_one_match():
    drift, chance, errors = Drift(), np.random.default_rng(0), []
    for time_s in np.arange(0, 40, 0.25):
        drift.advance(time_s)
        drift.correct(0.1j * time_s + chance.normal(0, 0.04, 2) @ (1, 1j) - drift.now)
        errors.append(drift.now - 0.1j * time_s)
    assert abs(np.mean(errors[40:])) < 0.01 and np.std(np.imag(errors[40:])) < 0.025
