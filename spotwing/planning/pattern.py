"""What a rig means for its passes: how far apart they lie, how long they need to get up to speed, and their time."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from edge.errors import InputError
from edge.ground.fix import RTK_FLOAT
from edge.ground.pose import Floats
from edge.rig.schema import Rig
from edge.spray.interlocks import DOSE_LIMIT

RTK_OVERLAP_M = 0.01  # a waypoint's own precision. A wider overlap, short of a whole section, is dosed twice
PLAIN_OVERLAP_M = 0.5  # what a plain fix wanders by from one pass to the next
FACING_S = 2.5  # to turn towards a pass, which autopilots begin only once they move along it
HOLD_S = 1.0  # at each waypoint; without a stop, a copter rounds the corner by metres
SETTLE_S = 2.0  # at each waypoint, for the autopilot's limit on jerk


class Pattern(NamedTuple):
    half_m: float  # of the strip that every product reaches, whichever way the vehicle goes
    sections: int  # across that strip
    spacing_m: float
    dry_m: float  # from a stop to where the valves may open
    run_up_m: float  # from a stop to the working speed
    speed_m_s: float
    acceleration_m_s2: float
    turn_radius_m: float

    @property
    def section_edges_m(self) -> Floats:
        return np.linspace(-self.half_m, self.half_m, self.sections + 1)

    @property
    def shortest_m(self) -> float:
        """Return the shortest leg on which the vehicle gets up to speed. Autopilots take a shorter one more gently."""
        return max(self.speed_m_s**2 / self.acceleration_m_s2, 2 * self.dry_m + 0.5)

    @property
    def stop_s(self) -> float:
        """Return what a stop adds to a long leg."""
        return self.speed_m_s / self.acceleration_m_s2 + HOLD_S + SETTLE_S

    @property
    def longest_gap_m(self) -> float:
        """Return how much ground with nothing to spray is flown over at speed, since two stops would take as long."""
        return 2 * self.run_up_m + self.stop_s * self.speed_m_s

    def seconds(self, path: list[complex]) -> float:
        """Return the time along these waypoints, with a stop at each."""
        speed, acceleration, total_s = self.speed_m_s, self.acceleration_m_s2, 0.0
        for length_m in (abs(end - start) for start, end in itertools.pairwise(path)):
            if length_m > speed**2 / acceleration:
                total_s += length_m / speed + self.stop_s
            elif length_m:
                total_s += 2 * math.sqrt(length_m / acceleration) + HOLD_S + SETTLE_S
        return total_s


def pattern_of(rig: Rig, prescribed: bool) -> Pattern:
    half_m = math.inf
    for product in rig.products:
        own = [section for section in rig.boom.sections if section.output in product.outputs]
        half_m = min(half_m, -min(section.left_m for section in own), max(section.right_m for section in own))
    if half_m <= 0:
        raise InputError("boom.sections: a mission needs each product on both sides of the vehicle's middle.")
    sections = max(round(2 * half_m / max(section.right_m - section.left_m for section in rig.boom.sections)), 1)
    overlap_m = _overlap_m(rig, 2 * half_m / sections, sections, prescribed)
    if overlap_m > half_m:
        raise InputError(f"plan.overlap_m: {overlap_m:g} is more than half of the {2 * half_m:g} m boom. Lower it.")

    speed, acceleration = rig.vehicle.speed_m_s, rig.plan.acceleration_m_s2
    full_m, radius_m = speed**2 / (2 * acceleration), rig.plan.turn_radius_m if rig.steered else 0.0
    slowest = max(speed / DOSE_LIMIT, rig.limits.slowest_m_s)
    facing_m = min(acceleration * FACING_S**2 / 2, speed * FACING_S)
    lead_m = abs(rig.boom.forward_m) + rig.boom.carry_s * speed
    dry_m = max(slowest**2 / (2 * acceleration), 2 * radius_m if rig.steered else facing_m) + lead_m
    run_up_m = max(full_m + lead_m, dry_m + 0.6 * speed)
    return Pattern(half_m, sections, 2 * half_m - overlap_m, dry_m, run_up_m, speed, acceleration, radius_m)


def _overlap_m(rig: Rig, section_m: float, sections: int, prescribed: bool) -> float:
    """The flight bars a section that lies partly over treated ground, so a real overlap is of whole sections."""
    if rig.plan.overlap_m is not None:
        return rig.plan.overlap_m
    if prescribed or rig.limits.fix_type >= RTK_FLOAT:  # a prescription drifts with the fix, and so shows no gap
        return RTK_OVERLAP_M
    return section_m * min(math.ceil(PLAIN_OVERLAP_M / section_m - 1e-6), sections // 3) or RTK_OVERLAP_M
