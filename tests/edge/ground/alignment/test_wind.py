import cmath
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
