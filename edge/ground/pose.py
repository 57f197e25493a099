"""Where the vehicle is, was and is about to be."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HISTORY_S = 3.0
TREND_S = 0.04
LONGEST_GAP_S = 0.15  # between two samples that are still interpolated

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]  # north + 1j * east in metres, so that a heading is a multiplication


class Pose(NamedTuple):
    time_s: float  # on the flight's monotonic clock
    north_m: float
    east_m: float
    above_ground_m: float
    roll_rad: float = 0.0
    pitch_rad: float = 0.0
    yaw_rad: float = 0.0
    north_m_s: float = 0.0
    east_m_s: float = 0.0
    yaw_rad_s: float = 0.0
    above_home_m: float = 0.0
    wind_north_m_s: float = 0.0  # where the air moves to; zero unless a wind is known
    wind_east_m_s: float = 0.0

    @property
    def place(self) -> complex:
        return complex(self.north_m, self.east_m)

    @property
    def velocity(self) -> complex:
        return complex(self.north_m_s, self.east_m_s)

    @property
    def wind(self) -> complex:
        return complex(self.wind_north_m_s, self.wind_east_m_s)

    @property
    def heading(self) -> complex:
        return complex(math.cos(self.yaw_rad), math.sin(self.yaw_rad))

    @property
    def tilt_rad(self) -> float:
        return math.acos(math.cos(self.roll_rad) * math.cos(self.pitch_rad))

    def moved(self, shift: complex) -> "Pose":
        return self._replace(north_m=self.north_m + shift.real, east_m=self.east_m + shift.imag)


def rotation(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Floats:
    """Return the matrix that takes forward, right, down to north, east, down."""
    sr, cr = math.sin(roll_rad), math.cos(roll_rad)
    sp, cp = math.sin(pitch_rad), math.cos(pitch_rad)
    sy, cy = math.sin(yaw_rad), math.cos(yaw_rad)
    return np.array(
        [
            [cp * cy, sr * sp * cy - cr * sy, cr * sp * cy + sr * sy],
            [cp * sy, sr * sp * sy + cr * cy, cr * sp * sy - sr * cy],
            [-sp, sr * cp, cr * cp],
        ]
    )


class Series:
    """Recent samples, each a tuple that starts with its time, interpolated between neighbours."""

    def __init__(self, angle_at: int | None = None, keep_s: float = HISTORY_S) -> None:
        self._angle_at = angle_at
        self._keep_s = keep_s
        self._times: list[float] = []
        self._samples: list[Sequence[float]] = []

    @property
    def newest(self) -> Sequence[float] | None:
        return self._samples[-1] if self._samples else None

    def add(self, sample: Sequence[float]) -> None:
        """Append a sample, unless it is no newer than the last."""
        if self._times and not sample[0] > self._times[-1]:
            return
        self._times.append(sample[0])
        self._samples.append(sample)
        if self._times[0] < sample[0] - 2 * self._keep_s:
            old = bisect.bisect_left(self._times, sample[0] - self._keep_s)
            del self._times[:old], self._samples[:old]

    def at(self, time_s: float, longest_gap_s: float = LONGEST_GAP_S) -> Sequence[float] | None:
        """Return the sample at this time, or None outside the series or inside a gap."""
        after = bisect.bisect_left(self._times, time_s)
        if after == len(self._times):
            return None
        second = self._samples[after]
        if second[0] == time_s:
            return second
        first = self._samples[after - 1]
        if after == 0 or second[0] - first[0] > longest_gap_s:
            return None
        share = (time_s - first[0]) / (second[0] - first[0])
        steps = [b - a for a, b in zip(first, second, strict=True)]
        if self._angle_at is not None:
            steps[self._angle_at] = math.remainder(steps[self._angle_at], math.tau)
        return [a + share * step for a, step in zip(first, steps, strict=True)]


class PoseHistory:
    def __init__(self, keep_s: float = HISTORY_S) -> None:
        self._series = Series(Pose._fields.index("yaw_rad"), keep_s)
        self.add = self._series.add

    @property
    def newest(self) -> Pose | None:
        sample = self._series.newest
        return None if sample is None else Pose(*sample)

    def at(self, time_s: float, ahead_s: float = 0.0) -> Pose | None:
        """Return the pose at this time, carried on from the newest by at most `ahead_s`."""
        newest = self.newest
        if newest is not None and 0 < time_s - newest.time_s <= ahead_s:
            return _tilted_on(carried_on(newest, time_s), newest, self._series.at(newest.time_s - TREND_S))
        sample = self._series.at(time_s)
        return None if sample is None else Pose(*sample)


def carried_on(pose: Pose, time_s: float) -> Pose:
    """Return the pose a moment earlier or later, at the same velocity and rate of turn."""
    later_s = time_s - pose.time_s
    return pose._replace(
        time_s=time_s,
        north_m=pose.north_m + pose.north_m_s * later_s,
        east_m=pose.east_m + pose.east_m_s * later_s,
        yaw_rad=pose.yaw_rad + pose.yaw_rad_s * later_s,
    )


def _tilted_on(pose: Pose, newest: Pose, sample: Sequence[float] | None) -> Pose:
    """Let roll and pitch go on as they did since an earlier sample, for no longer than that."""
    if sample is None:
        return pose
    earlier, share = Pose(*sample), min((pose.time_s - newest.time_s) / TREND_S, 1.0)
    return pose._replace(
        roll_rad=newest.roll_rad + share * (newest.roll_rad - earlier.roll_rad),
        pitch_rad=newest.pitch_rad + share * (newest.pitch_rad - earlier.pitch_rad),
    )


def path_of(offsets: Points, pose: Pose, times_s: Floats, steered: bool) -> Points:
    """Predict where points of the vehicle will be: (times, offsets), given level offsets as forward + 1j * right.

    A steered vehicle's velocity turns with it; a multirotor's does not.
    """
    later_s = times_s - pose.time_s
    half_turn = np.exp(0.5j * pose.yaw_rad_s * later_s)
    travel = pose.velocity * later_s * (half_turn if steered else 1.0)  # an arc's chord points half-way round it
    return (pose.place + travel)[:, None] + (pose.heading * half_turn * half_turn)[:, None] * offsets
