"""The camera and the ground as alignment finds them."""

from typing import NamedTuple

from msgspec.structs import replace

from edge.ground.optics import Lens, Mount
from edge.ground.pose import Pose
from edge.ground.projection import View


class Correction(NamedTuple):
    """Whole values, which take the place of the rig's. The first six are the camera's."""

    roll_deg: float
    pitch_deg: float
    yaw_deg: float
    focal_px: float
    delay_ms: float
    readout_ms: float
    slope_north: float = 0.0  # the ground's rise for each metre
    slope_east: float = 0.0

    def view(self, lens: Lens, mount: Mount, pose: Pose, edges: tuple[Pose, Pose] | None = None) -> View:
        """`pose` must already have the corrected time and height."""
        lens = replace(lens, focal_px=self.focal_px, readout_ms=self.readout_ms)
        mount = replace(mount, roll_deg=self.roll_deg, pitch_deg=self.pitch_deg, yaw_deg=self.yaw_deg)
        return View(lens, mount, pose, edges, complex(self.slope_north, self.slope_east))


class CameraEstimate(NamedTuple):
    """The camera's six values as best known, whether or not they are in use, and their standard deviations."""

    values: tuple[float, ...]
    errors: tuple[float, ...]


class Alignment(NamedTuple):
    """What the valves need to know of it."""

    errors_m: tuple[float, float] = (0.0, 0.0)  # standard deviations of a finding's place, along and across the track
    blind: bool = False  # the ground has no texture, so its height is the vehicle's own reading
    drift_m: tuple[float, float] = (0.0, 0.0)  # north and east, from the fix as it is to where earlier passes had it
    drift_error_m: float = 0.0
