"""An extended Kalman filter for the camera and the ground: a patch must land in one place from both of its frames.

Pitch and yaw show in the direction in which the ground moves, and the height in how fast. Roll and a cross slope part
in a turn, and the delay shows whenever the vehicle speeds up, leans or turns. Each frame's pose has errors of its own,
which are states too, since they shift all of its patches alike.
"""

import math
from typing import NamedTuple

import numpy as np

from edge.ground.alignment.correction import CameraEstimate, Correction
from edge.ground.alignment.tracking import Tracks
from edge.ground.optics import Lens, Mount
from edge.ground.pose import Floats, Points, Pose, PoseHistory, rotation
from edge.ground.projection import View

DEGREE = math.radians(1)
# States: how far the rig's camera values are off, the ground's height and slope, and the errors of the two poses.
ANGLES, CAMERA, GROUND, SLOPE, HELD = slice(0, 3), slice(0, 6), 6, slice(7, 9), slice(0, 9)
YAW, DELAY, EARLIER, LATER, STATES = 2, 4, slice(9, 15), slice(15, 21), 21
CAMERA_PRIOR = np.array([3 * DEGREE, 3 * DEGREE, 3 * DEGREE, 0.03, 0.05, 0.0])  # radians, a share, seconds
LARGEST = np.array([8 * DEGREE, 8 * DEGREE, 10 * DEGREE, 0.1, 0.2, 0.1])
GROUND_PRIOR, SLOPE_PRIOR, STEEPEST = 0.1, 0.07, 0.4  # the first is a share of the height
POSE_ERRORS = np.array([0.025] * 3 + [0.25 * DEGREE] * 3)
POSE_MEMORY_S, POSE_MEMORY = 0.3, 0.8  # less than 1, for the jitter of time stamps
CAMERA_WALK = np.array([0.01 * DEGREE] * 3 + [0.0, 0.0002, 0.0])  # in a second
COMPASS_WALK = 0.15 * DEGREE  # in a radian of turning: a compass is off by another angle on each heading
GROUND_WALK_M, SLOPE_WALK = 0.012, 0.0015  # in a metre
FIX_WALK_M = 0.015  # in a second
MATCH_ERROR, RELIEF = 0.0005, 0.01  # shares of the height: of a match, and of plants over the ground's plane
RATE_S = 0.06  # either side of a frame, over which its rates of turn are taken
STRAY, MISFIT = 16.0, 60.0  # chi-squared, of one patch against the others and of all together
FEWEST_PATCHES = 3
CAMERA_IS_OFF, GROUND_IS_OFF = 25.0, 20.0  # chi-squared against the rig's own values on level ground


class Exposure(NamedTuple):
    view: View
    velocity: Floats  # north, east, down
    spin: Floats  # radians a second about those


class Solution(NamedTuple):
    """One reading of the states."""

    correction: Correction
    ground_m: float  # over home, at `at`
    at: complex

    def pose(self, poses: PoseHistory, stamp_s: float, ahead_s: float = 0.0) -> Pose | None:
        """Return the pose when the frame with this stamp was exposed, with its height over the ground that it shows."""
        correction = self.correction
        if (pose := poses.at(stamp_s - correction.delay_ms / 1000, ahead_s)) is None:
            return None
        rise_m = ((pose.place - self.at) * complex(correction.slope_north, -correction.slope_east)).real
        return pose._replace(above_ground_m=pose.above_home_m - self.ground_m - rise_m)


class Estimator:
    """`range_error_m` is how far a pose's own height is trusted."""

    def __init__(self, lens: Lens, mount: Mount, delay_ms: float, range_error_m: float) -> None:
        self._lens, self._mount, self._range_error_m = lens, mount, range_error_m
        self._stated = np.array(
            [mount.roll_deg, mount.pitch_deg, mount.yaw_deg, lens.focal_px, delay_ms, lens.readout_ms]
        )
        self._units = np.array([1 / DEGREE] * 3 + [lens.focal_px, 1000, 1000])
        self._prior = CAMERA_PRIOR + np.eye(6)[5] * max(lens.readout_ms / 2000, 1e-9)
        self._x, self._p = np.zeros(STATES), np.zeros((STATES, STATES))
        self._at, self._range_off_m = 0j, 0.0
        self._camera_is_off = self._ground_is_off = False
        self._restart(CAMERA, 0.0, self._prior)

    @property
    def best(self) -> Solution:
        return self._solution(self._x)

    @property
    def in_bounds(self) -> bool:
        return bool((np.abs(self._x[CAMERA]) <= LARGEST).all() and np.abs(self._x[SLOPE]).max() <= STEEPEST)

    @property
    def height_error_m(self) -> float:
        return math.sqrt(self._p[GROUND, GROUND])

    @property
    def camera(self) -> CameraEstimate:
        errors = np.sqrt(np.diag(self._p)[CAMERA]) * self._units
        return CameraEstimate(tuple(self.best.correction[:6]), tuple(errors.tolist()))

    def restart_camera(self) -> None:
        self._restart(CAMERA, 0.0, self._prior)

    def restart_ground(self, pose: Pose) -> None:
        """Take the ground to be level, at the height that the pose gives."""
        self._at, self._range_off_m = pose.place, 0.0
        self._restart(
            slice(GROUND, GROUND + 1), pose.above_home_m - pose.above_ground_m, GROUND_PRIOR * pose.above_ground_m
        )
        self._restart(SLOPE, 0.0, SLOPE_PRIOR)
        self._restart(LATER, 0.0, POSE_ERRORS)

    def exposure(self, poses: PoseHistory, stamp_s: float) -> Exposure | None:
        best, half_s = self.best, max(self.best.correction.readout_ms, 0.0) / 2000
        before, pose, after = (best.pose(poses, stamp_s + later_s, RATE_S) for later_s in (-RATE_S, 0.0, RATE_S))
        if before is None or pose is None or after is None or not pose.above_ground_m > self._mount.down_m + 0.2:
            return None
        top, bottom = (
            best.pose(poses, stamp_s + way * half_s, RATE_S) if self._lens.readout_ms else None for way in (-1, 1)
        )
        view = best.correction.view(self._lens, self._mount, pose, top and bottom and (top, bottom))
        spin = np.array([0.0, 0.0, math.remainder(after.yaw_rad - before.yaw_rad, math.tau)])
        if self._mount.kind == "fixed":
            spin += rotation(0.0, pose.pitch_rad, pose.yaw_rad)[:, :2] @ np.subtract(after[4:6], before[4:6])
        velocity = np.array([pose.north_m_s, pose.east_m_s, -(pose.velocity * view.slope.conjugate()).real])
        return Exposure(view, velocity, spin / (2 * RATE_S))

    def advance(self, earlier: Pose, later: Pose) -> None:
        """Move on to the next pair of frames, and let the later pose's own height count."""
        seconds, step = abs(later.time_s - earlier.time_s), later.place - self._at
        kept = POSE_MEMORY * math.exp(-seconds / POSE_MEMORY_S)
        change, noise = np.eye(STATES), np.zeros(STATES)
        change[EARLIER], change[LATER] = change[LATER].copy(), kept * change[LATER]
        change[GROUND, SLOPE] = step.real, step.imag
        noise[CAMERA], noise[LATER] = CAMERA_WALK**2 * seconds, (1 - kept * kept) * POSE_ERRORS**2
        noise[YAW] += COMPASS_WALK**2 * abs(math.remainder(later.yaw_rad - earlier.yaw_rad, math.tau))
        noise[GROUND], noise[SLOPE] = GROUND_WALK_M**2 * (abs(step) + seconds), SLOPE_WALK**2 * abs(step)
        self._x, self._p, self._at = change @ self._x, change @ self._p @ change.T + np.diag(noise), later.place
        off_m = later.above_home_m - later.above_ground_m - self._x[GROUND]
        if math.isfinite(off_m):
            self._range_off_m += 0.25 * (off_m - self._range_off_m)
            gain = self._p[GROUND] / (self._p[GROUND, GROUND] + self._range_error_m**2)
            self._x, self._p = self._x + gain * off_m, self._p - np.outer(gain, self._p[GROUND])

    def update(self, earlier: Exposure, later: Exposure, tracks: Tracks) -> bool:
        """Return whether the patches agree with the telemetry. If they agree only among themselves, the camera may
        have been knocked, and its angles are opened up again.
        """
        count, height_m = len(tracks.first), later.view.height_m
        if count < FEWEST_PATCHES:
            return False
        first, second = (
            each.view.to_ground(at.real, at.imag) for each, at in ((earlier, tracks.first), (later, tracks.second))
        )
        if not np.isfinite(second - first).all():
            return False
        before, after = self._slopes(earlier, first, tracks.first.imag), self._slopes(later, second, tracks.second.imag)
        slopes = np.concatenate([after[..., HELD] - before[..., HELD], -before[..., 9:], after[..., 9:]], axis=2)
        parallax, slopes = slopes[..., GROUND] * RELIEF * height_m, slopes.reshape(-1, STATES)
        noise = np.zeros((count, 2, count, 2))
        noise += FIX_WALK_M**2 * abs(later.view.pose.time_s - earlier.view.pose.time_s) * np.eye(2)[:, None]
        own = (MATCH_ERROR * height_m) ** 2 * np.eye(2) + parallax[:, :, None] * parallax[:, None]
        noise[range(count), :, range(count)] += own
        surprise = -((second - first).view(float) + slopes[:, 9:] @ self._x[9:])
        spread = slopes @ self._p @ slopes.T + noise.reshape(2 * count, -1)
        while len(surprise) >= 2 * FEWEST_PATCHES:
            inverse = np.linalg.inv(spread)
            pull = inverse @ surprise
            strays = (pull**2 / np.diag(inverse)).reshape(-1, 2).sum(axis=1)
            if strays.max() <= STRAY and pull @ surprise <= MISFIT:
                gain = self._p @ slopes.T
                self._x, self._p = self._x + gain @ pull, self._p - gain @ inverse @ gain.T
                self._p = (self._p + self._p.T) / 2
                return True
            kept = np.arange(len(surprise)) // 2 != strays.argmax()
            surprise, slopes, spread = surprise[kept], slopes[kept], spread[kept][:, kept]
        self._p[ANGLES, ANGLES] += np.eye(3) * (self._prior[0] / 2) ** 2
        return False

    def conclusion(self, exposure: Exposure, target: complex) -> tuple[Solution | None, Floats]:
        """Return what to correct, and the standard deviations along and across the track that it leaves at `target`.

        An estimate has noise of its own, so the rig's values and level ground stand until the frames contradict them.
        """
        x, p = self._x[HELD], self._p[HELD, HELD]
        gain = p[:, CAMERA] @ np.linalg.inv(p[CAMERA, CAMERA])
        self._camera_is_off |= _chi_squared(x[CAMERA], p[CAMERA, CAMERA]) > CAMERA_IS_OFF
        if not self._camera_is_off:
            x, p = x - gain @ x[CAMERA], p - gain @ p[CAMERA]
            off_m = self._range_off_m + self._x[GROUND] - x[GROUND]
            misfit = _chi_squared(x[SLOPE], p[SLOPE, SLOPE]) + off_m**2 / p[GROUND, GROUND]
            self._ground_is_off |= misfit > GROUND_IS_OFF
            if not self._ground_is_off:
                return None, np.zeros(2)
        heading = exposure.view.pose.heading
        slopes = self._slopes(exposure, np.array([target]), np.zeros(1))[0, :, HELD]
        slopes = np.array([[heading.real, heading.imag], [-heading.imag, heading.real]]) @ slopes
        return self._solution(x), np.sqrt(np.abs(np.diag(slopes @ p @ slopes.T)))

    def _solution(self, x: Floats) -> Solution:
        camera = self._stated + x[CAMERA] * self._units
        camera[5] = max(camera[5], 0.0) if self._lens.readout_ms else 0.0
        return Solution(Correction(*camera.tolist(), *x[SLOPE].tolist()), float(x[GROUND]), self._at)

    def _restart(self, states: slice, value: float, error: float | Floats) -> None:
        self._x[states], self._p[states], self._p[:, states] = value, 0.0, 0.0
        self._p[states, states] = np.eye(len(self._x[states])) * np.square(error)

    def _slopes(self, exposure: Exposure, places: Points, rows: Floats) -> Floats:
        """Return (places, 2, 15): how each moves north and east with the held states, then with its pose's errors."""
        view, pose = exposure.view, exposure.view.pose
        axes, eye, normal = view.frame[:, :3], view.frame[:, 3], np.array([view.slope.real, view.slope.imag, 1.0])
        rays = np.column_stack([places.real, places.imag, -view.rise_m(places)]) - eye
        lifted = rays[:, :2] / (rays @ normal)[:, None]  # a place slides this far back if the ground rises a metre
        shifted = np.eye(3)[:2] - lifted[..., None] * normal
        turned = np.cross(rays[:, None], shifted)
        tilt = (pose.roll_rad, pose.pitch_rad) if self._mount.kind == "fixed" else (0.0, 0.0)
        carrier, pitch_rad = rotation(*tilt, pose.yaw_rad), DEGREE * self._stated[1] + self._x[1]
        hinges = np.column_stack([carrier @ (math.cos(pitch_rad), 0, -math.sin(pitch_rad)), carrier[:, 1], axes[:, 2]])
        moving = shifted @ exposure.velocity + turned @ exposure.spin
        away = places - self._at
        others = [
            shifted @ axes[:, 2] * (rays @ axes[:, 2])[:, None],
            -moving,
            moving * (rows / self._lens.height_px - 0.5)[:, None],
            *(-lifted * rise[:, None] for rise in (np.ones(len(away)), away.real, away.imag)),
        ]
        return np.concatenate([turned @ hinges, np.stack(others, axis=2), shifted, turned], axis=2)


def _chi_squared(x: Floats, p: Floats) -> float:
    return float(x @ np.linalg.solve(p, x))
