"""Follows the boom through a flight's ticks: where it went, and where its valves were open."""

import bisect
import functools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edge.ground.grid import Grid, Indices
from edge.ground.origin import Origin
from edge.ground.pose import Pose
from edge.ground.zones.permitted import Zones
from edge.log.records import Tick
from edge.rig.schema import Rig
from edge.spray.planner import Planner
from spotwing.maps.ground import PASSED, GroundMap, add_bits
from spotwing.maps.swaths import Ends, Swath

REPORT_SPAN_S = 0.06  # the longest that one report of the outputs speaks for, before and after itself
POSE_SPAN_S = 0.5
PASS_EVERY_S = 0.1


class AsApplied:
    def __init__(
        self, rig: Rig, ground: GroundMap, origin: Origin, zones: Zones, passing: Callable[[Indices, Indices], None]
    ) -> None:
        self.planned = Grid(np.uint8)
        self.open_s = dict.fromkeys((product.name for product in rig.products), 0.0)
        self.unplaced_s = 0.0
        self._rig, self._ground, self._origin, self._zones = rig, ground, origin, zones
        self._planner = Planner(rig.boom, rig.valves, rig.products, rig.aim, rig.limits.slowest_m_s, rig.steered)
        strips = [(section.left_m, section.right_m) for section in rig.boom.sections]
        self._rights_m = np.ravel([*strips, (rig.boom.left_m, rig.boom.right_m)])
        self._wetted, self._planned = (
            [Swath(ground.cell_m, functools.partial(self._wet, grid, 1 << index)) for index in self._planner.product_of]
            for grid in (ground.wetted, self.planned)
        )
        self._passed = Swath(ground.cell_m, passing)
        self._poses: list[Pose] = []
        self._landings: dict[float, Sequence[Ends]] = {}  # by time, with the present poses
        self._shifted: tuple[complex, complex] = (complex(math.inf), 0j)
        self._fix_changes_s: list[float] = []

    def follow(self, ticks: Iterable[Tick], dry: bool) -> None:
        last, report, passed_s = None, (-math.inf, 0), -math.inf
        for tick in ticks:
            if tick.conditions.good_fix != len(self._fix_changes_s) % 2:
                self._fix_changes_s.append(tick.time_s)
            if tick.pose is not None and math.isfinite(tick.pose.north_m + tick.pose.east_m):
                self._poses, self._landings = [*self._poses[-1:], tick.pose], {}
            for following in tick.confirmed:
                self._confirm(report, following)
                report = following
            if dry and last is not None:
                for section, window in enumerate(last.windows):
                    if window and (from_s := max(window[0], last.time_s)) < (to_s := min(window[1], tick.time_s)):
                        self._planned[section].sweep(from_s, to_s, functools.partial(self._ends, section))
            if tick.time_s - passed_s >= PASS_EVERY_S:
                if tick.time_s - passed_s < POSE_SPAN_S and self._at_work(tick):
                    self._passed.sweep(passed_s, tick.time_s, functools.partial(self._ends, -1))
                passed_s = tick.time_s
            last = tick
        for swath in (*self._wetted, *self._planned, self._passed):
            swath.flush()

    def had_fix(self, time_s: float) -> bool:
        return bisect.bisect(self._fix_changes_s, time_s) % 2 == 1

    def shift(self, place: complex) -> complex:
        """Return what puts the flight's points around this one on the map's chart."""
        if not abs(place - self._shifted[0]) < 5.0:  # over which it changes by millimetres
            self._shifted = place, self._ground.local_frame.shift_from(self._origin, place)
        return self._shifted[1]

    def _confirm(self, earlier: tuple[float, int], later: tuple[float, int]) -> None:
        """An output changed half-way between two reports that differ. Nothing is assumed of a gap in the reports."""
        (from_s, were_open), (to_s, are_open) = earlier, later
        if not (were_open or are_open) or not to_s > from_s:
            return
        half_s = min((to_s - from_s) / 2, REPORT_SPAN_S)
        early, late = (from_s, from_s + half_s), (to_s - half_s, to_s)
        both = [(from_s, to_s)] if half_s < REPORT_SPAN_S else [early, late]
        spans = [[[], [late]], [[early], both]]  # by whether the output was open, and whether it is
        for section, swath in enumerate(self._wetted):
            for start_s, end_s in spans[were_open >> section & 1][are_open >> section & 1]:
                self.open_s[self._rig.products[self._planner.product_of[section]].name] += end_s - start_s
                if not swath.sweep(start_s, end_s, functools.partial(self._ends, section)):
                    self.unplaced_s += end_s - start_s

    def _at_work(self, tick: Tick) -> bool:
        """Return whether the vehicle is over the field in a spraying mode, whatever else holds its valves."""
        conditions, limits, pose = tick.conditions, self._rig.limits, tick.pose
        if pose is None or not conditions.armed or conditions.mode not in limits.modes:
            return False
        return bool(self._zones.in_field(np.array([pose.place + self.shift(pose.place)]))[0])

    def _ends(self, section: int, time_s: float) -> Ends:
        if time_s not in self._landings:
            self._landings[time_s] = self._landing(time_s)
        return self._landings[time_s][section]

    def _landing(self, time_s: float) -> Sequence[Ends]:
        """Return the ends of each section's spray, and then of the whole boom's."""
        pose = min(self._poses, key=lambda pose: abs(pose.time_s - time_s), default=None)
        if pose is None or abs(pose.time_s - time_s) > POSE_SPAN_S:
            return [None] * (len(self._rights_m) // 2)
        places = self._planner.landing(self._rights_m, pose, np.array([time_s])) + self.shift(pose.place)
        return places.reshape(-1, 2).tolist()

    def _wet(self, grid: Grid, bit: int, rows: Indices, columns: Indices) -> None:
        add_bits(grid, rows, columns, bit)
        add_bits(self._ground.sight, rows, columns, PASSED)
