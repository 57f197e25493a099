"""Between a frame's pixels and a plane of ground."""

import functools
import math

import numpy as np

from edge.ground.optics import Lens, Mount
from edge.ground.pose import Floats, Points, Pose, carried_on, rotation

# Columns: the picture's right, its down and the optical axis, as forward, right, down.
LOOKING_DOWN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
SHALLOWEST_RAY = math.cos(math.radians(75))  # nearer the horizon, a small tilt moves the ground by metres
ROW_ROUNDS = 3

Rectangle = tuple[float, float, float, float]  # left, top, right, bottom in pixels

widest_ray = functools.lru_cache(maxsize=8)(Lens.widest_ray)


class View:
    """One exposure. `pose` is that of the middle row; a rolling shutter's other rows move on from it.

    `edges` are the poses of the top and bottom rows, where they are known. `slope` is the ground's rise for a metre
    north, plus 1j times that for a metre east. Whatever has no image gives NaN.
    """

    def __init__(
        self, lens: Lens, mount: Mount, pose: Pose, edges: tuple[Pose, Pose] | None = None, slope: complex = 0j
    ) -> None:
        self.lens = lens
        self.pose, self.slope = pose, slope
        self.frame = _camera_frame(mount, pose)
        self._change: Floats | None = None
        if lens.readout_ms:
            half_s = lens.readout_ms / 2000
            top, bottom = edges or (carried_on(pose, pose.time_s - half_s), carried_on(pose, pose.time_s + half_s))
            self._change = _camera_frame(mount, bottom) - _camera_frame(mount, top)
            self._change[2, 3] -= ((bottom.place - top.place) * slope.conjugate()).real * bool(edges)

    @property
    def height_m(self) -> float:
        """Of the camera."""
        return float(-self.frame[2, 3])

    def rise_m(self, points: Points) -> Floats:
        """Return how far the ground there lies above that under the vehicle."""
        return ((points - self.pose.place) * self.slope.conjugate()).real

    def gsd_mm(self, within: Rectangle) -> float:
        """Return the side of a square as large as the ground in the rectangle's middle pixel."""
        column, row = (within[0] + within[2]) / 2, (within[1] + within[3]) / 2
        middle, right, below = self.to_ground(np.array([column, column + 1, column]), np.array([row, row, row + 1]))
        return 1000 * math.sqrt(abs(((right - middle).conjugate() * (below - middle)).imag))

    def to_ground(self, columns: Floats, rows: Floats) -> Points:
        x, y = self.lens.to_rays(columns, rows)
        frame = self._frame_at(rows)
        north, east, down = (axis[0] * x + axis[1] * y + axis[2] for axis in frame)
        above_m = -frame[2, 3]
        if self.slope:
            down = down + self.slope.real * north + self.slope.imag * east
            above_m = above_m - self.rise_m(frame[0, 3] + 1j * frame[1, 3])
        hits = (down > SHALLOWEST_RAY * np.sqrt(x * x + y * y + 1)) & (above_m > 0)
        reach = above_m / np.where(hits, down, np.nan)
        return frame[0, 3] + reach * north + 1j * (frame[1, 3] + reach * east)

    def to_pixels(self, points: Points) -> tuple[Floats, Floats]:
        """Return columns and rows, which may lie outside the picture."""
        columns, rows = self._project(points, self.frame)
        for _ in range(0 if self._change is None else ROW_ROUNDS):
            columns, rows = self._project(points, self._frame_at(rows))
        return columns, rows

    def _frame_at(self, rows: Floats) -> Floats:
        if self._change is None:
            return self.frame
        each = (..., *[None] * rows.ndim)
        return self.frame[each] + self._change[each] * (rows / self.lens.height_px - 0.5)

    def _project(self, points: Points, frame: Floats) -> tuple[Floats, Floats]:
        north, east, down = points.real - frame[0, 3], points.imag - frame[1, 3], -frame[2, 3]
        if self.slope:
            down = down - self.rise_m(points)
        x, y, z = (frame[0, axis] * north + frame[1, axis] * east + frame[2, axis] * down for axis in range(3))
        imaged = (z > 0) & (x * x + y * y <= 1.2 * widest_ray(self.lens) * z * z)
        depth = np.where(imaged, z, np.nan)
        return self.lens.to_pixels(x / depth, y / depth)


def _camera_frame(mount: Mount, pose: Pose) -> Floats:
    """Return (3, 4): the camera's three axes and its position, in north, east, down from the ground."""
    body = rotation(pose.roll_rad, pose.pitch_rad, pose.yaw_rad)
    carrier = rotation(0.0, 0.0, pose.yaw_rad) if mount.kind == "gimbal" else body
    frame = np.empty((3, 4))
    frame[:, :3] = carrier @ _mounted(mount)
    frame[:, 3] = body @ (mount.forward_m, mount.right_m, mount.down_m)
    frame[:, 3] += (pose.north_m, pose.east_m, -pose.above_ground_m)
    return frame


@functools.lru_cache(maxsize=8)
def _mounted(mount: Mount) -> Floats:
    # Yaw comes first, about the optical axis, so that pitch still means forward when the picture is turned.
    tilt = rotation(math.radians(mount.roll_deg), math.radians(mount.pitch_deg), 0.0)
    return tilt @ rotation(0.0, 0.0, math.radians(mount.yaw_deg)) @ LOOKING_DOWN
