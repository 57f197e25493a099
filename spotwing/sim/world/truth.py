"""Where the simulated vehicle really is. Nothing here is shared with the flight's own geometry."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymap3d
from numpy.typing import NDArray

from spotwing.sim.autopilot import VehicleState

HOME = (-35.363261, 149.165230, 0.0)  # latitude and longitude of ArduPilot's simulator, on the ellipsoid
DRAG_PER_M_S = 0.041
SWAY_RAD = math.radians(2)
SWAY_HZ = 0.5


class TrueState(NamedTuple):
    north_m: float  # from HOME
    east_m: float
    height_m: float
    roll_rad: float
    pitch_rad: float
    yaw_rad: float
    north_m_s: float
    east_m_s: float
    yaw_rad_s: float = 0.0


Track = Callable[[float], TrueState]


def turned(axis: int, angle_rad: float) -> NDArray[np.float64]:
    """Return the matrix of a right-handed turn about one axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle_rad)
    matrix[second, first] = math.sin(angle_rad)
    matrix[first, second] = -math.sin(angle_rad)
    return matrix


def attitude(state: TrueState) -> NDArray[np.float64]:
    return turned(2, state.yaw_rad) @ turned(1, state.pitch_rad) @ turned(0, state.roll_rad)


def straight(heading_rad: float, speed_m_s: float, height_m: float, at_home_s: float, *, flying: bool) -> Track:
    """Return a steady pass through HOME. An aircraft pitches against its drag, and sways."""
    north_m_s, east_m_s = speed_m_s * math.cos(heading_rad), speed_m_s * math.sin(heading_rad)
    pitch_rad = -math.atan(DRAG_PER_M_S * speed_m_s) * flying

    def track(time_s: float) -> TrueState:
        later_s = time_s - at_home_s
        roll_rad = SWAY_RAD * math.sin(math.tau * SWAY_HZ * later_s + heading_rad) * flying
        place = (north_m_s * later_s, east_m_s * later_s, height_m)
        return TrueState(*place, roll_rad, pitch_rad, heading_rad, north_m_s, east_m_s)

    return track


class Errors(NamedTuple):
    """Standard deviations of what the flight is told."""

    position_m: float = 0.02
    attitude_deg: float = 0.2
    velocity_m_s: float = 0.05
    stamp_s: float = 0.002


class Sensors:
    """The track as an autopilot reports it.

    Errors wander with a time constant about as long as ground takes from the picture to the boom, so they can be
    neither averaged away nor counted on to cancel.
    """

    WANDER_S = 0.3

    def __init__(self, track: Track, errors: Errors, seed: int) -> None:
        self._track, self._random = track, random.Random(f"sensors {seed}")
        self._sigmas = [errors.position_m] * 3 + [math.radians(errors.attitude_deg)] * 3 + [errors.velocity_m_s] * 2
        self._errors = [0.0] * len(self._sigmas)
        self._time_s = -math.inf

    def __call__(self, time_s: float) -> VehicleState:
        kept = math.exp(-abs(time_s - self._time_s) / self.WANDER_S)
        fresh = math.sqrt(1 - kept * kept)
        self._errors = [
            kept * error + fresh * self._random.gauss(0, sigma)
            for error, sigma in zip(self._errors, self._sigmas, strict=True)
        ]
        self._time_s, true = time_s, self._track(time_s)
        told = TrueState(*(value + error for value, error in zip(true, [*self._errors, 0.0], strict=True)))
        latitude, longitude, _ = pymap3d.ned2geodetic(told.north_m, told.east_m, 0.0, *HOME)
        return VehicleState(
            float(latitude),
            float(longitude),
            told.height_m,
            north_m_s=told.north_m_s,
            east_m_s=told.east_m_s,
            roll_rad=told.roll_rad,
            pitch_rad=told.pitch_rad,
            yaw_rad=math.remainder(told.yaw_rad, math.tau),
            yaw_rate_rad_s=told.yaw_rad_s,
            slant_m=told.height_m / (math.cos(true.roll_rad) * math.cos(true.pitch_rad)),
        )
