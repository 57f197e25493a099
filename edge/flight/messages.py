"""What control and vision tell each other."""

from typing import NamedTuple

from edge.ground.pose import Pose
from edge.ground.weed_map import Marks
from edge.spray.interlocks import Hold


class PoseUpdate(NamedTuple):
    """From control, each tick."""

    epoch: int
    poses: list[Pose]


class MapUpdate(NamedTuple):
    """One frame's effect on the map."""

    exposed_s: float
    epoch: int
    marks: list[Marks]
    hold: Hold | None
    top_speed_m_s: float | None  # that vision can keep up with
    errors_m: tuple[float, float] = (0.0, 0.0)  # that alignment leaves, along and across the track
    unaligned: bool = False  # the ground has no texture to align by


class VisionReport(NamedTuple):
    """From vision, after each frame and ten times a second without one."""

    finding: MapUpdate | None
    problem: str = ""  # of the camera or the model
    logging: bool = True
