import cmath
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.ground.alignment.gusts import STEP_S, CrossGust
from edge.ground.alignment.wind import WindEstimator
from edge.ground.pose import Pose


def there_and_back(wind, drag):
    """Hover, fly north, brake and fly south facing south, leaning as Newton has it."""
    estimator, times_s = WindEstimator(), np.arange(0, 30, 0.02)
    speeds_m_s = np.interp(times_s, [4, 6, 14, 18], [0, 5, 5, -5])
    for time_s, speed_m_s, gain_m_s2 in zip(times_s, speeds_m_s, np.gradient(speeds_m_s, 0.02), strict=True):
        yaw_rad = float(np.interp(time_s, [14.5, 17.5], [0, math.pi]))
        lean = (drag * (speed_m_s - wind) + gain_m_s2 / 9.81) / cmath.rect(1, yaw_rad)
        pitch_rad = -math.atan(lean.real)
        estimator.add(Pose(time_s, 0, 0, 4, math.atan(lean.imag * math.cos(pitch_rad)), pitch_rad, yaw_rad, speed_m_s))
    return estimator.wind


@settings(max_examples=10)
@given(st.floats(1, 6), st.floats(0, math.tau), st.floats(0.025, 0.07))
def test_the_wind_is_found_whatever_the_airframes_drag(speed_m_s, towards_rad, drag):
    found = there_and_back(wind := cmath.rect(speed_m_s, towards_rad), drag)
    assert found.now == pytest.approx(wind, abs=0.2 + 0.08 * speed_m_s)
    assert found.mean_m_s == pytest.approx(speed_m_s, abs=0.2 + 0.08 * speed_m_s)


def test_calm_air_moves_no_spray():
    assert not any(there_and_back(0j, 0.055))


@pytest.mark.parametrize(("rocking", "hertz"), [(0.0, 1.0), (0.035, 0.4), (0.035, 0.9)])
def test_a_gust_across_the_track_is_told_from_the_airframes_rocking(rocking, hertz):
    times_s, across = np.arange(0, 40, STEP_S), CrossGust()

    def gust(time_s):
        return 0.016 * (np.sin(0.5 * time_s) + np.sin(1.1 * time_s))

    noise = np.random.default_rng(0).normal(0, 0.004, len(times_s))
    leans = gust(times_s) + rocking * np.sin(math.tau * hertz * times_s) + noise
    found = np.array([across.step(lean, 0.016)[0] for lean in leans])
    assert np.std((found - gust(times_s + 0.1))[200:]) < 0.008
