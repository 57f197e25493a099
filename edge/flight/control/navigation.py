"""Turns the autopilot's telemetry into poses and the interlocks' readings."""

import math
from collections import deque
from collections.abc import Iterable

from edge.ground.alignment.wind import GUSTINESS, Wind, WindEstimator
from edge.ground.origin import Origin
from edge.ground.pose import Pose, Series, carried_on
from edge.rig.schema import Rig, Vehicle
from edge.spray.boom import Boom
from edge.spray.interlocks import Readings
from firmware_bridge.samples import Attitude, Gps, Position, Range, Sample, Status

RANGE_AGE_S = 0.25
RC_AGE_S = 1.0
TANK_AGE_S = WIND_AGE_S = 2.0
AIRBORNE_M = 1.0
NO_GPS = Gps(-math.inf, 0, 0, None)
JUMP_M = 0.3  # between where the vehicle was heading and where it is next said to be
JUMP_RAD = 0.1
LONGEST_GAP_S = 1.0


class Navigator:
    """Attitude, position and range come apart and at their own times; a pose is all three at one moment.

    `epoch` rises when the estimate jumps or was lost, since earlier findings are then no longer where they seemed.
    """

    def __init__(self, vehicle: Vehicle, boom: Boom) -> None:
        self.origin: Origin | None = None
        self.pose: Pose | None = None
        self.epoch = 0
        self.wind, self._lean = Wind(), WindEstimator()
        self._vehicle, self._aims_off = vehicle, not (boom.drift_north_m or boom.drift_east_m)
        self._ranges_m: deque[float] = deque(maxlen=3)
        self._attitudes, self._positions = Series(angle_at=3), Series()
        self._height = (-math.inf, math.nan)

    def hear(self, samples: Iterable[Sample], status: Status) -> list[Pose]:
        """Return the new poses of the present epoch."""
        poses: list[Pose] = []
        for sample in samples:
            self._store(sample)
            if (pose := self._newest()) is not None:
                if self.pose is not None and _jumped(self.pose, pose):
                    self.epoch += 1
                    poses.clear()
                self.pose = pose = self._in_wind(pose, status)
                poses.append(pose)
        return poses

    def _store(self, sample: Sample) -> None:
        if isinstance(sample, Attitude):
            self._attitudes.add(
                (sample.time_s, sample.roll_rad, sample.pitch_rad, sample.yaw_rad, sample.yaw_rate_rad_s)
            )
        elif isinstance(sample, Position) and self.origin is not None:
            north_m, east_m = map(float, self.origin.to_metres(sample.latitude_deg, sample.longitude_deg))
            self._positions.add(
                (sample.time_s, north_m, east_m, sample.above_home_m, sample.north_m_s, sample.east_m_s)
            )
        elif isinstance(sample, Range) and (attitude := self._attitudes.newest) is not None:
            if sample.time_s - self._height[0] > RANGE_AGE_S:
                self._ranges_m.clear()
            self._ranges_m.append(sample.slant_m * math.cos(attitude[1]) * math.cos(attitude[2]))
            self._height = (
                sample.time_s,
                sorted(self._ranges_m)[len(self._ranges_m) // 2],
            )  # no lone spike gets through

    def _in_wind(self, pose: Pose, status: Status) -> Pose:
        """The autopilot's own estimate comes first, though few have one."""
        if (told := status.wind) is not None and pose.time_s - told.time_s <= WIND_AGE_S:
            now = complex(told.north_m_s, told.east_m_s)
            self.wind = Wind(now, abs(now), *[GUSTINESS * abs(now)] * 2)
        elif self._vehicle.kind == "copter" and status.armed and pose.above_ground_m > AIRBORNE_M:
            self._lean.add(pose)
            self.wind = self._lean.wind
        else:
            self.wind = Wind()
        now = self.wind.now
        return pose._replace(wind_north_m_s=now.real, wind_east_m_s=now.imag) if now and self._aims_off else pose

    def _newest(self) -> Pose | None:
        attitude, position = self._attitudes.newest, self._positions.newest
        if attitude is None or position is None:
            return None
        time_s = min(attitude[0], position[0])
        # The two streams are stamped a few milliseconds apart; one pose for each pair is enough.
        if self.pose is not None and time_s < self.pose.time_s + 0.01:
            return None
        attitude, position = self._attitudes.at(time_s), self._positions.at(time_s)
        if attitude is None or position is None:
            return None
        _, roll, pitch, yaw, yaw_rate = attitude
        _, north_m, east_m, above_home_m, north_m_s, east_m_s = position
        height_m = {
            "rangefinder": self._height[1] if time_s - self._height[0] <= RANGE_AGE_S else math.nan,
            "home": above_home_m,
            "fixed": self._vehicle.height_m,
        }[self._vehicle.height_from]
        return Pose(time_s, north_m, east_m, height_m, roll, pitch, yaw, north_m_s, east_m_s, yaw_rate, above_home_m)


def _jumped(last: Pose, pose: Pose) -> bool:
    expected, gap_s = carried_on(last, pose.time_s), pose.time_s - last.time_s
    turned_rad = abs(math.remainder(pose.yaw_rad - expected.yaw_rad, math.tau))
    return gap_s > LONGEST_GAP_S or abs(pose.place - expected.place) > JUMP_M or turned_rad > JUMP_RAD


def readings_of(status: Status, rig: Rig, now_s: float) -> Readings:
    gps, rc, channel, kind = status.gps or NO_GPS, status.rc, rig.limits.rc_channel, rig.vehicle.kind
    pulses_us = rc.channels_us[channel - 1 : channel] if rc and now_s - rc.time_s <= RC_AGE_S else ()
    tank = status.tank
    return Readings(
        silent_s=now_s - status.heard_s,
        heartbeat_age_s=now_s - status.heartbeat_s if status.vehicle else math.inf,
        other_vehicle="" if status.vehicle in (None, kind) else f"it is a {status.vehicle}, and the rig a {kind}",
        link_problem=status.problem or "",
        armed=status.armed,
        failsafe=status.failsafe,
        mode=status.mode,
        switch_us=sum(pulses_us),
        fix_type=gps.fix,
        satellites=gps.satellites,
        fix_age_s=now_s - gps.time_s,
        accuracy_m=gps.accuracy_m,
        estimator_ok=status.estimator_ok,
        has_time=status.unix_offset_s is not None,
        drift_s=rig.boom.drift_s,
        tank_share=rig.vehicle.tank_battery
        and (tank.share if tank and now_s - tank.time_s <= TANK_AGE_S else math.nan),
    )
