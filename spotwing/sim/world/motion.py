"""How the simulated vehicle moves: the route that its autopilot commands, and the track that it truly flies."""

import cmath
import math
import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem
from spotwing.sim.world.conditions import SmoothNoise, WorldConditions
from spotwing.sim.world.truth import SWAY_HZ, SWAY_RAD, Geodetic, Track, TrueState, to_metres

STEP_S = 0.02
# Acceleration, and the time in which it builds up. With its stock jerk, ArduCopter needs 11 m to reach 5 m/s.
COPTER, ROVER = (2.3, 2.3), (1.0, 0.5)
TURN_RAMP_S = 0.25
TURN_RAD_S = math.radians(60)
CLIMB_M_S = 2.0
TURNS_FROM = 0.05  # of the mission's speed; a slower ArduCopter keeps its heading
STANDING_M = 0.15
GRAVITY_M_S2 = 9.81
GUST_S, STRAY_S, FIX_ERROR_S = 2.0, 5.0, 60.0


class Route:
    """Straight legs from rest to rest. A copter turns as it goes, and a rover on the spot beforehand."""

    def __init__(self, place: complex, height_m: float, yaw_rad: float, *, steered: bool, px4: bool = False) -> None:
        self.place, self.steered = place, steered
        self._height_m, self._yaw_rad, self._aim_rad, self._px4 = height_m, yaw_rad, yaw_rad, px4
        self._m_s2, self._ramp_s = ROVER if steered else COPTER
        self._places, self._heights_m, self._yaws_rad = [place], [height_m], [yaw_rad]

    @property
    def time_s(self) -> float:
        return STEP_S * (len(self._places) - 1)

    def samples(self) -> tuple[NDArray[np.complex128], NDArray[np.float64], NDArray[np.float64]]:
        """Return places, heights and yaws, STEP_S apart."""
        ramp = _ramp(TURN_RAMP_S)
        yaws_rad = np.convolve(np.pad(self._yaws_rad, (len(ramp) - 1, 0), "edge"), ramp, "valid")
        return np.array(self._places), np.array(self._heights_m), yaws_rad

    @staticmethod
    def run_up_m(speed_m_s: float, *, steered: bool) -> float:
        """Return the distance from rest to this speed, or back."""
        most_m_s2, ramp_s = ROVER if steered else COPTER
        return speed_m_s * (speed_m_s / most_m_s2 + ramp_s) / 2

    def wait(self, seconds: float) -> None:
        for _ in range(round(seconds / STEP_S)):
            self._add(self.place, self._height_m)

    def turn_to(self, yaw_rad: float) -> None:
        self._aim_rad = yaw_rad
        self.wait(abs(math.remainder(yaw_rad - self._yaw_rad, math.tau)) / TURN_RAD_S + TURN_RAMP_S)

    def go(self, place: complex, height_m: float, speed_m_s: float, yaw_rad: float | None = None) -> None:
        """Without `yaw_rad`, the vehicle faces the way that it goes."""
        start, start_m = self.place, self._height_m
        way, rise_m = place - start, height_m - start_m
        if (length_m := math.hypot(abs(way), rise_m)) < 0.01:
            return
        if yaw_rad is None or self.steered:
            yaw_rad = cmath.phase(way) if abs(way) > 0.1 else self._aim_rad
        if self.steered:
            self.turn_to(yaw_rad)
        top_m_s = min(speed_m_s, math.sqrt(self._m_s2 * length_m), CLIMB_M_S * length_m / max(abs(rise_m), 1e-9))
        leg_s = length_m / top_m_s + top_m_s / self._m_s2
        times_s = np.arange(STEP_S / 2, leg_s, STEP_S)
        speeds = np.convolve(
            np.minimum(self._m_s2 * np.minimum(times_s, leg_s - times_s), top_m_s), _ramp(self._ramp_s)
        )
        for speed, share in zip(speeds.tolist(), (np.cumsum(speeds) / speeds.sum()).tolist(), strict=True):
            if speed > TURNS_FROM * speed_m_s:
                self._aim_rad = yaw_rad
            self._add(start + share * way, start_m + share * rise_m)

    def follow(self, items: Sequence[MissionItem], origin: Geodetic, speed_m_s: float) -> None:
        """Fly a mission, whose first item is home. Heights count from the ground, which the vehicle follows."""
        home, fixed_rad = self.place, None
        for item in items[1:]:
            first, second, _, fourth = item.parameters
            given = item.latitude_deg or item.longitude_deg
            place = complex(to_metres(origin, item.latitude_deg, item.longitude_deg)) if given else self.place
            match item.command:
                case dialect.MAV_CMD_NAV_TAKEOFF:
                    self.go(self.place, item.altitude_m, speed_m_s)
                case dialect.MAV_CMD_NAV_WAYPOINT:
                    yaw_rad = math.radians(fourth) if self._px4 and math.isfinite(fourth) else fixed_rad
                    self.go(place, self._height_m if self.steered else item.altitude_m, speed_m_s, yaw_rad)
                    if self._px4 and not self.steered:  # it counts a waypoint as reached once it has the yaw too
                        self.turn_to(self._aim_rad if yaw_rad is None else yaw_rad)
                    self.wait(first)
                    fixed_rad = None
                case dialect.MAV_CMD_DO_CHANGE_SPEED:
                    speed_m_s = second
                case dialect.MAV_CMD_CONDITION_YAW:  # the next item runs meanwhile
                    self._aim_rad = fixed_rad = math.radians(first)
                case dialect.MAV_CMD_NAV_DELAY:
                    self.wait(first)
                case dialect.MAV_CMD_NAV_LAND | dialect.MAV_CMD_NAV_RETURN_TO_LAUNCH:
                    self.go(place if item.command == dialect.MAV_CMD_NAV_LAND else home, self._height_m, speed_m_s)
                    self.go(self.place, self._height_m if self.steered else STANDING_M, speed_m_s)
                case _:
                    raise InputError(f"the simulated vehicle cannot fly mission command {item.command}.")

    def _add(self, place: complex, height_m: float) -> None:
        most_rad = TURN_RAD_S * STEP_S
        self._yaw_rad += min(max(math.remainder(self._aim_rad - self._yaw_rad, math.tau), -most_rad), most_rad)
        self.place, self._height_m = place, height_m
        self._places.append(place)
        self._heights_m.append(height_m)
        self._yaws_rad.append(self._yaw_rad)


def true_track(route: Route, conditions: WorldConditions, seed: int) -> Track:
    """The vehicle keeps its own estimate on the route, so an error of the fix moves it the other way."""
    commanded, heights_m, yaws_rad = route.samples()
    times_s, headings = STEP_S * np.arange(len(commanded)), np.exp(1j * yaws_rad)

    def noise(name: str, lasts_s: float) -> NDArray[np.complex128]:
        north, east = (SmoothNoise(lasts_s, f"{name} {axis} {seed}")(times_s) for axis in "ne")
        return north + 1j * east

    winds = conditions.mean_wind(seed) + conditions.gust_m_s * noise("gusts", GUST_S)
    fix_errors = conditions.fix_error_m * noise("fix", FIX_ERROR_S)
    places = commanded - fix_errors + conditions.stray_m * noise("stray", STRAY_S)
    velocities, slope = np.gradient(places, STEP_S), conditions.gradient(seed)
    ground_m = ((places - places[0]) * slope.conjugate()).real

    chance = random.Random(f"airframe {seed}")
    if route.steered:
        leans, sways_rad = -slope / headings, np.zeros(len(places))
    else:
        airborne = np.clip(heights_m - STANDING_M, 0, 1)
        drag = chance.uniform(*conditions.drag_per_m_s) * (velocities - winds)
        leans = airborne * (drag + np.gradient(velocities, STEP_S) / GRAVITY_M_S2) / headings
        sways_rad = airborne * SWAY_RAD * np.sin(math.tau * (SWAY_HZ * times_s + chance.random()))
    pitches_rad = -np.arctan(leans.real)
    rolls_rad = np.arctan(leans.imag * np.cos(pitches_rad)) + sways_rad
    turns_rad_s, climbs_m_s = np.gradient(yaws_rad, STEP_S), np.gradient(heights_m + ground_m, STEP_S)
    reals = [places.real, places.imag, heights_m, rolls_rad, pitches_rad, yaws_rad, velocities.real, velocities.imag]
    pairs = [winds.real, winds.imag, fix_errors.real, fix_errors.imag]
    table = np.column_stack([*reals, turns_rad_s, climbs_m_s, ground_m, *pairs])

    def track(time_s: float) -> TrueState:
        row, share = divmod(min(max(time_s / STEP_S, 0.0), len(table) - 1.000001), 1)
        before, after = table[int(row) : int(row) + 2].tolist()
        values = [first + share * (last - first) for first, last in zip(before, after, strict=True)]
        return TrueState._make([*values[:-4], complex(*values[-4:-2]), complex(*values[-2:]), slope])

    return track


def _ramp(seconds: float) -> NDArray[np.float64]:
    count = round(seconds / STEP_S)
    return np.full(count, 1 / count)
