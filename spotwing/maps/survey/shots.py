"""One picture's camera and where it was."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.ground.optics import Lens, Mount
from edge.ground.pose import Pose
from edge.ground.projection import View

AIM_ERROR = math.tan(math.radians(1))  # a Phantom 4 RTK's gimbal angles are this far from photogrammetry's
LOWEST_M, HIGHEST_M = 0.2, 1000.0
STEEPEST_DEG = 35.0  # of the optical axis from straight down
SIDE = np.linspace(0, 1, 9)[:-1]
BORDER = np.r_[SIDE, SIDE * 0 + 1, 1 - SIDE, SIDE * 0], np.r_[SIDE * 0, SIDE, SIDE * 0 + 1, 1 - SIDE]


@dataclass(frozen=True)
class Shot:
    name: str
    latitude_deg: float
    longitude_deg: float
    pose: Pose  # its north and east count from that latitude and longitude
    lens: Lens
    fix_error_m: float
    mount: Mount = Mount()  # noqa: RUF009
    aim_error: float = AIM_ERROR  # metres on the ground for each of height
    doubt: str = ""  # why it is left out, unless overlapping pictures settle its heading

    @property
    def label(self) -> str:
        return Path(self.name).name

    @property
    def error_m(self) -> float:
        return self.fix_error_m + self.aim_error * self.pose.above_ground_m

    @cached_property
    def gsd_mm(self) -> float:
        return View(self.lens, self.mount, self.pose).gsd_mm((0, 0, self.lens.width_px, self.lens.height_px))

    def view(self, local_frame: LocalFrame) -> View:
        north_m, east_m = local_frame.to_metres(self.latitude_deg, self.longitude_deg)
        return View(self.lens, self.mount, self.pose._replace(north_m=north_m, east_m=east_m))


def footprint(view: View) -> shapely.Polygon:
    """Return the ground in the picture, x east and y north, from its top left corner on."""
    points = view.to_ground(BORDER[0] * view.lens.width_px, BORDER[1] * view.lens.height_px)
    points = points[np.isfinite(points)]
    return shapely.Polygon(np.column_stack([points.imag, points.real]) if len(points) > 2 else None)


def check_shot(shot: Shot) -> Shot:
    """Refuse a picture that level ground cannot place."""
    height_m = shot.pose.above_ground_m
    if not LOWEST_M <= height_m <= HIGHEST_M:
        raise InputError(
            f"{shot.name}: was taken {height_m:.1f} m above the ground. If that is wrong, give --height-m."
        )
    axis = View(shot.lens, shot.mount, shot.pose).to_ground(*np.array(shot.lens.centre)[:, None])[0]
    aside_m = abs(axis - (shot.mount.forward_m + 1j * shot.mount.right_m) * shot.pose.heading)
    if not aside_m <= height_m * math.tan(math.radians(STEEPEST_DEG)):
        raise InputError(
            f"{shot.name}: looks more than {STEEPEST_DEG:g}° away from straight down. Point the camera down."
        )
    return shot
