"""Turns the autopilot's telemetry into poses and conditions."""

import math
from collections.abc import Iterable

from edge.ground.origin import Origin
from edge.ground.pose import Pose, Series, carried_on
from edge.rig.schema import Rig, Vehicle
from edge.spray.interlocks import Conditions
from firmware_bridge.samples import Attitude, Position, Range, Sample, Status

RANGE_AGE_S = 0.25
HEARTBEAT_AGE_S = 1.5
FIX_AGE_S = 0.3  # a 5 Hz receiver may be late, but not miss a fix
RC_AGE_S = 1.0
SWITCH_ON_US = 1700
EMPTY_BELOW = 0.02
JUMP_M = 0.3  # between where the vehicle was heading and where it is next said to be
JUMP_RAD = 0.1
LONGEST_GAP_S = 1.0


class Navigator:
    """Attitude, position and range come apart and at their own times; a pose is all three at one moment.

    `epoch` rises when the estimate jumps or was lost, since earlier findings are then no longer where they seemed.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        self.origin: Origin | None = None
        self.pose: Pose | None = None
        self.epoch = 0
        self._vehicle = vehicle
        self._attitudes, self._positions = Series(angle_at=3), Series()
        self._height = (-math.inf, math.nan)

    def hear(self, samples: Iterable[Sample]) -> list[Pose]:
        """Return the new poses of the present epoch."""
        poses: list[Pose] = []
        for sample in samples:
            self._store(sample)
            if (pose := self._newest()) is not None:
                if self.pose is not None and _jumped(self.pose, pose):
                    self.epoch += 1
                    poses.clear()
                self.pose = pose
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
            self._height = (sample.time_s, sample.slant_m * math.cos(attitude[1]) * math.cos(attitude[2]))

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
        return Pose(time_s, north_m, east_m, height_m, roll, pitch, yaw, north_m_s, east_m_s, yaw_rate)


def _jumped(last: Pose, pose: Pose) -> bool:
    expected, gap_s = carried_on(last, pose.time_s), pose.time_s - last.time_s
    turned_rad = abs(math.remainder(pose.yaw_rad - expected.yaw_rad, math.tau))
    return gap_s > LONGEST_GAP_S or abs(pose.place - expected.place) > JUMP_M or turned_rad > JUMP_RAD


def has_good_fix(status: Status, rig: Rig, now_s: float) -> bool:
    gps, limits = status.gps, rig.limits
    return (
        gps is not None
        and now_s - gps.time_s <= FIX_AGE_S
        and gps.fix >= limits.fix_type
        and (gps.accuracy_m is None or gps.accuracy_m <= limits.position_error_m)
        and status.estimator_ok
        and status.unix_offset_s is not None
    )


def conditions_of(status: Status, rig: Rig, now_s: float, valves_ready: bool, logging: bool) -> Conditions:
    channel, rc = rig.limits.rc_channel, status.rc
    switch_us = rc.channels_us[channel - 1 : channel] if rc and now_s - rc.time_s <= RC_AGE_S else ()
    return Conditions(
        linked=now_s - status.heartbeat_s <= HEARTBEAT_AGE_S and status.vehicle == rig.vehicle.kind,
        armed=status.armed,
        failsafe=status.failsafe,
        mode=status.mode,
        switch_on=not channel or any(SWITCH_ON_US <= pulse_us <= 2300 for pulse_us in switch_us),
        valves_ready=valves_ready,
        good_fix=has_good_fix(status, rig, now_s),
        tank_empty=rig.vehicle.tank_battery is not None and not (status.tank and status.tank.share >= EMPTY_BELOW),
        logging=logging,
    )
