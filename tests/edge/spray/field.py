"""Ground described by a formula, and a boom carried north over it."""

import numpy as np
from msgspec.structs import replace

from edge.flight.control.decider import sprayer_of
from edge.ground.pose import Pose
from edge.ground.weed_map import CROP, FIRST_PRODUCT, LOOKED, SEEN
from edge.spray.interlocks import Conditions, Sight
from spotwing.setup.reference import reference_rig

GO = Conditions(True, True, False, "AUTO", True, True, True, False, True)
LEAD_S = 0.03 + 0.06  # the reference valve's delay and the spray's carry


class Patches:
    """Each patch is (south, north, west, east) in metres."""

    def __init__(self, grass=(), broadleaf=(), crop=(), unseen=()):
        self.marks = {FIRST_PRODUCT: grass, FIRST_PRODUCT << 1: broadleaf, CROP: crop}
        self.unseen = unseen

    def flags_at(self, points, since_s):
        flags = np.full(points.shape, LOOKED | SEEN)
        for flag, patches in self.marks.items():
            flags |= flag * covers(patches, points)
        return np.where(covers(self.unseen, points), flags & (LOOKED | CROP), flags)


def covers(patches, points):
    inside = np.zeros(points.shape, bool)
    for south, north, west, east in patches:
        inside |= (south <= points.real) & (points.real <= north) & (west <= points.imag) & (points.imag <= east)
    return inside


def sprayer_for(rig=None, speed=5.0, **product_changes):
    rig = rig or reference_rig()
    products = [replace(product, **product_changes) for product in rig.products]
    return sprayer_of(replace(rig, products=tuple(products), vehicle=replace(rig.vehicle, speed_m_s=speed)))


def drive(sprayer, ground, pose_at, seconds, start_s=0.0, conditions=GO):
    """Return the decisions of a drive with everything in order."""
    times_s = (start_s + 0.02 * np.arange(round(seconds / 0.02))).tolist()
    return [sprayer.decide(now_s, pose_at(now_s), conditions, ground, Sight(now_s, now_s - 0.1)) for now_s in times_s]


def wetted(sprayer, ground, metres=10, speed=5.0, east_m=0.0, start_s=0.0, conditions=GO):
    """Fly north from 0, and return (section, from, to) of each spray, worked out from its times alone."""

    def pose_at(time_s):
        return Pose(time_s, speed * (time_s - start_s), east_m, 4, north_m_s=speed)

    steps = drive(sprayer, ground, pose_at, metres / speed, start_s, conditions)
    sprays = [spray for step in steps for spray in step.finished]
    return [(s.section, *(speed * (time_s - start_s + LEAD_S) for time_s in (s.open_s, s.close_s))) for s in sprays]
