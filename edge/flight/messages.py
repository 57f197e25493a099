"""What control and vision tell each other."""

from typing import NamedTuple

from edge.ground.alignment.correction import Alignment
from edge.ground.pose import Pose
from edge.ground.weed_map import Marks
from edge.spray.interlocks import Hold


class PoseUpdate(NamedTuple):
    """From control, each tick."""

    epoch: int
    poses: list[Pose]
    fix_wanders: bool = False


class MapUpdate(NamedTuple):
    """One frame's effect on the map."""

    exposed_s: float
    epoch: int
    marks: list[Marks]
    hold: Hold | None
    top_speed_m_s: float | None  # that vision can keep up with
    alignment: Alignment = Alignment()


class VisionReport(NamedTuple):
    """From vision, after each frame and ten times a second without one."""

    finding: MapUpdate | None
    problem: str = ""  # of the camera or the model
    logging: bool = True
