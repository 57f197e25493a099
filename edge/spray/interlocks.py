"""Every reason to keep all valves closed. Each test is written so that NaN holds."""

import math
from enum import Enum
from typing import Annotated, NamedTuple

from msgspec import Meta

from edge.ground.pose import Pose
from edge.settings import Height, Name, Share, Speed, Table

Age = Annotated[float, Meta(ge=50, le=5000)]


class Hold(Enum):
    """The value is what the pilot reads and the log stores."""

    NO_LINK = "no link to the autopilot"
    DISARMED = "disarmed"
    FAILSAFE = "failsafe"
    MODE = "mode not allowed"
    SWITCH = "RC switch off"
    VALVES = "valve driver not ready"
    POOR_FIX = "poor position fix"
    STALE_POSE = "stale pose"
    BAD_POSE = "bad pose"
    VISION = "vision silent"
    CAMERA = "camera silent"
    FROZEN = "camera frozen"
    SCALE = "height wrong for the model"
    LOG = "cannot write the log"
    TANK = "tank empty"
    HEIGHT = "height"
    TILT = "tilt"
    SPEED = "speed"
    REVERSE = "reversing"
    OUTSIDE = "outside the field"
    NO_SPRAY_ZONE = "no-spray zone"
    SHARE = "too much ground needs spray"


class Limits(Table, frozen=True):
    modes: Annotated[tuple[Name, ...], Meta(min_length=1)] = ("AUTO",)
    rc_channel: Annotated[int, Meta(ge=0, le=18)] = 8  # must be high to spray; 0 for a vehicle with no pilot's switch
    lowest_m: Height = 2.0
    highest_m: Height = 6.0
    slowest_m_s: Speed = 0.5
    fastest_m_s: Speed = 12.0
    tilt_deg: Annotated[float, Meta(gt=0, le=45)] = 30.0
    fix_type: Annotated[int, Meta(ge=3, le=6)] = 3  # as in GPS_RAW_INT: 3 is 3D, 5 RTK float, 6 RTK fixed
    position_error_m: Annotated[float, Meta(gt=0, le=10)] = 1.0  # also added to the buffers of boundaries and zones
    sprayed_share: Share = 0.9  # of the last 20 m; more suggests the wrong model
    pose_age_ms: Annotated[float, Meta(ge=50, le=500)] = 150.0
    vision_age_ms: Age = 500.0


class Conditions(NamedTuple):
    """What is known at one tick, apart from the pose. The defaults hold."""

    linked: bool = False
    armed: bool = False
    failsafe: bool = True
    mode: str = ""
    switch_on: bool = False
    valves_ready: bool = False
    good_fix: bool = False
    tank_empty: bool = False
    logging: bool = False


class Sight(NamedTuple):
    """How vision is doing."""

    heard_s: float = -math.inf  # its last message of any kind
    exposed_s: float = -math.inf  # the last frame that it finished
    hold: Hold | None = None  # what was wrong with that frame


def vehicle_hold(conditions: Conditions, limits: Limits) -> Hold | None:
    """Return why the vehicle's state keeps the valves closed, or None."""
    checks = (
        (conditions.linked, Hold.NO_LINK),
        (conditions.armed, Hold.DISARMED),
        (not conditions.failsafe, Hold.FAILSAFE),
        (conditions.mode in limits.modes, Hold.MODE),
        (conditions.switch_on, Hold.SWITCH),
        (conditions.valves_ready, Hold.VALVES),
        (conditions.good_fix, Hold.POOR_FIX),
        (not conditions.tank_empty, Hold.TANK),
        (conditions.logging, Hold.LOG),
    )
    return next((hold for met, hold in checks if not met), None)


def pose_hold(pose: Pose, now_s: float, limits: Limits, steered: bool) -> Hold | None:
    """Return why this pose keeps the valves closed, or None."""
    if not abs(now_s - pose.time_s) <= limits.pose_age_ms / 1000:
        return Hold.STALE_POSE
    if not math.isfinite(sum(pose)):
        return Hold.BAD_POSE
    if not limits.lowest_m <= pose.above_ground_m <= limits.highest_m:
        return Hold.HEIGHT
    if not math.degrees(pose.tilt_rad) <= limits.tilt_deg:
        return Hold.TILT
    if not limits.slowest_m_s <= abs(pose.velocity) <= limits.fastest_m_s:
        return Hold.SPEED
    if steered and (pose.velocity / pose.heading).real < 0:
        return Hold.REVERSE
    return None


def sight_hold(sight: Sight, now_s: float, limits: Limits) -> Hold | None:
    """Return why the camera or vision keeps the valves closed, or None."""
    if not 0 <= now_s - sight.exposed_s <= limits.vision_age_ms / 1000:
        # An idle vision step still reports ten times a second, so a silent camera shows as a fresh report.
        return Hold.CAMERA if sight.heard_s >= now_s - 0.25 else Hold.VISION
    return sight.hold
