"""Where the simulated vehicle really is. Nothing here is shared with the flight's own geometry."""

import cmath
import functools
import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymap3d
import pymap3d.rcurve
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from spotwing.sim.autopilot import VehicleState
from spotwing.sim.world.conditions import DRAG_PER_M_S, IDEAL, SmoothNoise, WorldConditions

Geodetic = tuple[float, float, float]  # latitude, longitude and height over the ellipsoid

HOME = (-35.363261, 149.165230, 0.0)  # of ArduPilot's simulator
CANOPY_LASTS_M = 4.0
SPIKE_M = 1.0
SWAY_RAD = math.radians(2)
SWAY_HZ = 0.5
_SQUASH = 1 - pymap3d.Ellipsoid.from_name("wgs84").eccentricity ** 2


class TrueState(NamedTuple):
    """Complex numbers are north + 1j * east."""

    north_m: float  # from the world's origin
    east_m: float
    height_m: float  # over the ground straight below
    roll_rad: float
    pitch_rad: float
    yaw_rad: float
    north_m_s: float
    east_m_s: float
    yaw_rad_s: float = 0.0
    climb_m_s: float = 0.0
    ground_m: float = 0.0  # over that at home
    wind: complex = 0j  # the air's velocity
    fix_error: complex = 0j  # from the vehicle to where its receiver puts it, less the quick noise
    slope: complex = 0j  # the ground's rise for each metre

    @property
    def place(self) -> complex:
        return complex(self.north_m, self.east_m)

    @property
    def into_ground(self) -> NDArray[np.float64]:
        """Return what a step north, east and down is multiplied by to give the height that it loses."""
        return np.array([self.slope.real, self.slope.imag, 1.0])


Track = Callable[[float], TrueState]


def to_metres(origin: Geodetic, latitude_deg: Any, longitude_deg: Any) -> Any:
    """Return north + 1j * east on the plane that touches the Earth at `origin`."""
    north_m, east_m, _ = pymap3d.geodetic2ned(latitude_deg, longitude_deg, 0.0, *origin)
    return north_m + 1j * east_m


def to_degrees(origin: Geodetic, place: Any) -> tuple[Any, Any]:
    """Invert `to_metres`. The Earth falls away below the plane, by 25 m at 18 km, which would misplace by 7 cm."""
    centre, axes, meridian_m, transverse_m = _tangent_plane(origin)
    down_m = place.real**2 / (2 * meridian_m) + place.imag**2 / (2 * transverse_m)
    x, y, z = (at + place.real * n + place.imag * e + down_m * d for at, n, e, d in zip(centre, *axes, strict=True))
    return np.degrees(np.arctan2(z, _SQUASH * np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def shape_in_metres(origin: Geodetic, shape: BaseGeometry) -> BaseGeometry:
    """Turn x longitude, y latitude into x north, y east."""
    moved = shapely.transform(shape, lambda xy: to_metres(origin, xy[:, 1], xy[:, 0])[:, None].view(float))
    return shapely.make_valid(moved)


def shape_in_degrees(origin: Geodetic, shape: BaseGeometry) -> BaseGeometry:
    return shapely.transform(shape, lambda xy: np.column_stack(to_degrees(origin, xy[:, 0] + 1j * xy[:, 1])[::-1]))


@functools.lru_cache(maxsize=4)
def _tangent_plane(origin: Geodetic) -> tuple[list[float], list[list[float]], float, float]:
    """Return its middle and its north, east and down in the Earth's own axes, and the Earth's two radii there."""
    axes = [list(map(float, pymap3d.enu2uvw(*way, *origin[:2]))) for way in ((0, 1, 0), (1, 0, 0), (0, 0, -1))]
    radii_m = float(pymap3d.rcurve.meridian(origin[0])), float(pymap3d.rcurve.transverse(origin[0]))
    return list(map(float, pymap3d.geodetic2ecef(*origin))), axes, *radii_m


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
    """Return a steady pass through the origin. An aircraft pitches against its drag, and sways."""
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

    def __init__(
        self, track: Track, errors: Errors, seed: int, conditions: WorldConditions = IDEAL, origin: Geodetic = HOME
    ) -> None:
        self._track, self._random = track, random.Random(f"sensors {seed}")
        self._conditions, self._origin = conditions, origin
        self._canopy, self._spikes = SmoothNoise(CANOPY_LASTS_M, f"canopy {seed}"), random.Random(f"spikes {seed}")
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
        told = TrueState._make([*(value + error for value, error in zip(true, self._errors, strict=False)), *true[8:]])
        latitude, longitude = to_degrees(self._origin, told.place + true.fix_error)
        return VehicleState(
            float(latitude),
            float(longitude),
            told.height_m + true.ground_m,
            north_m_s=told.north_m_s,
            east_m_s=told.east_m_s,
            down_m_s=-true.climb_m_s,
            roll_rad=told.roll_rad,
            pitch_rad=told.pitch_rad,
            yaw_rad=math.remainder(told.yaw_rad, math.tau),
            yaw_rate_rad_s=told.yaw_rad_s,
            slant_m=self._slant_m(true, told.height_m),
        )

    def _slant_m(self, true: TrueState, height_m: float) -> float:
        """The rangefinder points along the vehicle's own down."""
        conditions, roll, pitch = self._conditions, true.roll_rad, true.pitch_rad
        level = complex(math.cos(roll) * math.sin(pitch), -math.sin(roll)) * cmath.rect(1, true.yaw_rad)
        slant_m = height_m / (math.cos(roll) * math.cos(pitch) + (level * true.slope.conjugate()).real)
        if conditions.canopy_m:
            evenly = (1 + math.erf(self._canopy(true.place + slant_m * level) / math.sqrt(2))) / 2
            slant_m -= conditions.canopy_m * evenly
        if self._spikes.random() < conditions.spike_share:
            slant_m += self._spikes.choice((-SPIKE_M, SPIKE_M))
        return max(slant_m, 0.0)
