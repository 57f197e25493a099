"""A plan, and how it is carried over to the next ticks, which costs far less than reading the ground again."""

from collections.abc import Sequence
from typing import NamedTuple

from edge.ground.pose import Pose, carried_on
from edge.spray.spans import Course

KEEP_S = 0.11
STRAY_M = 0.02  # how far a nozzle may leave the planned path, other than by being early or late on it
CHECK_AHEAD_S = 0.1


class Plan(NamedTuple):
    pose: Pose  # that it was made from
    made_s: float
    courses: list[Course]  # by section, in times at which to switch the output
    step_s: float = 1.0
    unlooked: Sequence[float] = (0.0,)  # the share of the boom's width, a step apart from `made_s`
    unseen: Sequence[float] = (0.0,)

    def blind_shares(self, now_s: float) -> tuple[float, float]:
        index = min(max(round((now_s - self.made_s) / self.step_s), 0), len(self.unseen) - 1)
        return self.unlooked[index], self.unseen[index]

    def carried_over(self, pose: Pose, now_s: float, reach_m: float) -> "Plan | None":
        """Return the plan retimed to a newer pose; None if it is old, or a nozzle within `reach_m` has left it."""
        planned, actual = (carried_on(each, now_s + CHECK_AHEAD_S) for each in (self.pose, pose))
        ahead_s = (actual.place - planned.place) / pose.velocity  # its imaginary part is sideways
        stray_m = (
            abs(ahead_s.imag * pose.velocity)
            + reach_m * abs(actual.heading - planned.heading)
            + CHECK_AHEAD_S * abs(actual.velocity - planned.velocity) / 2
        )
        if not (now_s - self.made_s <= KEEP_S and stray_m <= STRAY_M and abs(ahead_s.real) <= KEEP_S / 5):
            return None
        early_s = ((carried_on(pose, now_s).place - carried_on(self.pose, now_s).place) / pose.velocity).real
        return self._replace(courses=[course.earlier(early_s) for course in self.courses], made_s=self.made_s - early_s)
