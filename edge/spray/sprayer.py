"""The whole valve decision for one tick. The same inputs give the same decisions, which is what replay rests on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.ground.pose import Pose
from edge.ground.weed_map import Ground
from edge.ground.zones.permitted import Zones
from edge.spray.boom import Aim, Boom, Product, Valves
from edge.spray.bursts import FIRM_S, Burst, next_burst
from edge.spray.dose import STROKE, DoseMap, Strokes
from edge.spray.gauges import ShareGauge, TankGauge
from edge.spray.interlocks import NO_POSE, Conditions, Hold, Limits, Sight, Situation, first_hold
from edge.spray.plan import Plan
from edge.spray.planner import Planner

NOTICE_S = 0.08  # how long before its opening a burst is announced
BEHIND_M = 0.25  # how far the boom is past a stroke before the stroke bars ground
STROKE_S = 0.1  # a long burst is recorded in strokes of at least this, ahead of time
NO_STROKES = np.zeros(0, STROKE)

Place = tuple[float, float]  # north and east


class Spray(NamedTuple):
    """A finished burst, with the ground at which its edges were aimed."""

    section: int
    open_s: float
    close_s: float
    start_m: Place
    end_m: Place | None  # None if a hold cut it short


class Decision(NamedTuple):
    hold: Hold | None
    windows: list[tuple[float, float] | None]  # by section: from when until when its output may be open
    finished: list[Spray]
    strokes: Strokes  # ground newly promised spray, for the lasting record
    unlooked_share: float = 0.0  # of the ground under the boom
    unseen_share: float = 0.0


class _Valve:
    """What must be remembered of one valve between ticks."""

    def __init__(self) -> None:
        self.burst: Burst | None = None
        self.closed_s = self.recorded_s = -math.inf
        self.start = self.end = 0j


class Sprayer:
    def __init__(
        self, boom: Boom, valves: Valves, products: Sequence[Product], aim: Aim, limits: Limits, steered: bool
    ) -> None:
        self.zones = Zones()
        self.dose = DoseMap()
        self.situation = Situation(0.0, limits, Conditions())  # of the last tick
        self._planner = Planner(boom, valves, products, aim, limits.slowest_m_s, steered)
        self._halves_m = [(section.right_m - section.left_m) / 2 for section in boom.sections]
        self._boom_reach_m = float(np.abs(self._planner.middles_m).max()) + abs(boom.forward_m)
        self._limits, self._steered, self._lease_s = limits, steered, valves.lease_ms / 1000
        self._valves = [_Valve() for _ in boom.sections]
        self._share, self._tanks = ShareGauge(), TankGauge(products)
        self._last_s = math.inf
        self._kept: Plan | None = None

    def decide(
        self, now_s: float, pose: Pose | None, conditions: Conditions, ground: Ground, sight: Sight | None
    ) -> Decision:
        """Decide for one tick. `sight` is None when `ground` is a prescription, which needs no camera."""
        elapsed_s, self._last_s = min(max(now_s - self._last_s, 0.0), self._lease_s), now_s
        self._count_product(now_s, elapsed_s, conditions)
        self.dose.settle(now_s)
        finished = self._finish_bursts(now_s)
        used_up = self._tanks.empty
        situation = Situation(now_s, self._limits, conditions, pose or NO_POSE, sight, self._steered, used_up)
        hold, plan, blind = first_hold(situation), None, (0.0, 0.0)
        if hold is None and not self.zones.clear_within(situation.pose.place, self._boom_reach_m):
            # This only names the cause when no section may spray. The planner bars each section on its own.
            nozzles = self._planner.landing(self._planner.middles_m, situation.pose, np.array([now_s]))
            in_field, permitted = self.zones.in_field(nozzles).any(), self.zones.permits(nozzles).any()
            hold = first_hold(situation := situation._replace(in_field=bool(in_field), permitted=bool(permitted)))
        if hold is None and pose is not None:
            plan = self._plan(now_s, pose, ground)
            blind = plan.blind_shares(now_s)
            wanted = 0.0 if sight is None else self._planner.wanted_share(plan, now_s)
            self._share.add(abs(pose.velocity) * elapsed_s, wanted)
            hold = first_hold(situation := situation._replace(sprayed_share=self._share.share), [Hold.SHARE])
        self.situation = situation
        if hold is not None or pose is None or plan is None:
            return Decision(hold, [None] * len(self._valves), finished + self._cut_bursts(now_s), NO_STROKES, *blind)

        latest_s = now_s + self._lease_s
        if sight is not None:
            latest_s = min(latest_s, sight.exposed_s + self._limits.vision_age_ms / 1000)
        windows: list[tuple[float, float] | None] = []
        for valve, course in zip(self._valves, plan.courses, strict=True):
            burst = next_burst(valve.burst, valve.closed_s, course, now_s, self._planner.pulse_s)
            if burst is not None and burst.open_s > min(now_s + NOTICE_S, latest_s - FIRM_S):
                burst = None
            valve.burst = burst and burst._replace(close_s=min(burst.close_s, latest_s))
            windows.append(valve.burst[:2] if valve.burst and valve.burst.close_s > now_s else None)
        return Decision(None, windows, finished, self._aim_bursts(now_s, pose), *blind)

    def ground_changed(self) -> None:
        self._kept = None

    def _plan(self, now_s: float, pose: Pose, ground: Ground) -> Plan:
        plan = self._kept and self._kept.carried_over(pose, now_s, self._boom_reach_m)
        if plan is None:
            busy = [valve.burst is not None for valve in self._valves]
            plan = self._kept = self._planner.plan(pose, now_s, ground, self.zones, self.dose, busy)
        return plan

    def _count_product(self, now_s: float, elapsed_s: float, conditions: Conditions) -> None:
        if conditions.linked and not conditions.armed:
            self._tanks.refill()
        flowing = zip(self._planner.product_of, self._valves, strict=True)
        self._tanks.drain((index for index, valve in flowing if valve.burst and valve.burst.open_s <= now_s), elapsed_s)

    def _finish_bursts(self, now_s: float) -> list[Spray]:
        finished = []
        for section, valve in enumerate(self._valves):
            if valve.burst is not None and valve.burst.close_s <= now_s:
                if valve.burst.close_s > valve.burst.open_s:
                    finished.append(Spray(section, *valve.burst[:2], _place(valve.start), _place(valve.end)))
                valve.closed_s, valve.burst = valve.burst.close_s, None
        return finished

    def _cut_bursts(self, now_s: float) -> list[Spray]:
        cut = []
        for section, valve in enumerate(self._valves):
            if valve.burst is not None and valve.burst.open_s <= now_s:
                cut.append(Spray(section, valve.burst.open_s, now_s, _place(valve.start), None))
                valve.closed_s = now_s
            valve.burst = None
        return cut

    def _aim_bursts(self, now_s: float, pose: Pose) -> Strokes:
        """Note where each burst's edges are meant to land, and promise the ground under it to the dose map."""
        active = [(section, valve, valve.burst) for section, valve in enumerate(self._valves) if valve.burst]
        if not active:
            return NO_STROKES
        times_s = [(burst.due_s, max(burst.open_s, valve.recorded_s), burst.close_s) for _, valve, burst in active]
        places = self._planner.landing(self._planner.middles_m, pose, np.ravel(times_s)).tolist()
        strokes, last_s = [], now_s
        for index, (section, valve, burst) in enumerate(active):
            due, unrecorded, end = (place[section] for place in places[3 * index : 3 * index + 3])
            if burst.open_s > now_s:
                valve.start = due
            if burst.close_s > now_s:
                valve.end = end
            if valve.recorded_s < min(burst.close_s - FIRM_S / 2, now_s + STROKE_S):
                half = 1j * pose.heading * self._halves_m[section]
                strokes.append((self._planner.product_of[section], unrecorded, end, half))
                valve.recorded_s, last_s = burst.close_s, max(last_s, burst.close_s)
        if not strokes:
            return NO_STROKES
        promised = np.array(strokes, STROKE)
        self.dose.promise(promised, last_s + BEHIND_M / abs(pose.velocity))
        return promised


def _place(point: complex) -> Place:
    return point.real, point.imag
