"""What changed between a flight's decisions and a replay's."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from edge.log.records import Tick
from edge.rig.geometry import TICK_S
from edge.rig.schema import Rig
from edge.spray.boom import carried_by
from edge.spray.sprayer import Decision

ROUNDING_S = 1e-6  # another processor's sines and cosines differ in their last bits
LANE_M = 0.01
LEFTMOST_M = -50.0

Windows = Sequence[tuple[float, float] | None]


@dataclass
class Change:
    """One product's ground, in square metres of commanded spray."""

    flown_m2: float = 0.0
    replayed_m2: float = 0.0
    added_m2: float = 0.0
    removed_m2: float = 0.0


@dataclass
class Comparison:
    ticks: int = 0
    identical: int = 0  # bit for bit
    different: int = 0  # by more than rounding
    compared_m: float = 0.0
    products: dict[str, Change] = field(default_factory=dict)
    holds_s: dict[str, float] = field(default_factory=dict)  # by reason: how much longer it held in the replay
    first_difference_s: float | None = None  # from the start of the log
    unchecked: int = 0  # ticks after the end of vision's log
    lost: list[str] = field(default_factory=list)
    flown_by: str | None = None  # the release that wrote the log, if it is not this one


def compare(
    steps: Iterable[tuple[Tick, Decision | None]], flown: Rig, rig: Rig, *, only_where_seen: bool
) -> Comparison:
    """With `only_where_seen`, ground that the replay had no frame of is left out of the areas."""
    result, holds = Comparison(), Counter[str]()
    changes: dict[str, Change] = defaultdict(Change)
    old_lanes, new_lanes = _lanes(flown), _lanes(rig)
    start_s = math.inf
    for tick, decision in steps:
        start_s = min(start_s, tick.time_s)
        if decision is None:
            result.unchecked += 1
            continue
        result.ticks += 1
        if (tick.hold, tick.windows, tick.finished) == (decision.hold, decision.windows, decision.finished):
            result.identical += 1
        elif tick.hold != decision.hold or not _alike(tick.windows, decision.windows):
            result.different += 1
            if result.first_difference_s is None:
                result.first_difference_s = tick.time_s - start_s
        for hold, sign in ((tick.hold, -1), (decision.hold, 1)):
            if hold is not None:
                holds[hold.value] += sign
        if tick.pose is None or (tick.hold and decision.hold) or (only_where_seen and decision.unlooked_share):
            continue
        metres = abs(tick.pose.velocity) * TICK_S
        result.compared_m += metres
        moment_s = tick.time_s + TICK_S / 2
        old, new = _open_lanes(tick.windows, old_lanes, moment_s), _open_lanes(decision.windows, new_lanes, moment_s)
        for name in {*old, *new}:
            change, lane_m2 = changes[name], LANE_M * metres
            change.flown_m2 += lane_m2 * old[name].bit_count()
            change.replayed_m2 += lane_m2 * new[name].bit_count()
            change.added_m2 += lane_m2 * (new[name] & ~old[name]).bit_count()
            change.removed_m2 += lane_m2 * (old[name] & ~new[name]).bit_count()
    result.products = {product.name: changes[product.name] for product in (*flown.products, *rig.products)}
    result.holds_s = {reason: ticks * TICK_S for reason, ticks in holds.items() if ticks}
    return result


def _alike(old: Windows, new: Windows) -> bool:
    return len(old) == len(new) and all(
        math.dist(first, second) < ROUNDING_S if first and second else first == second
        for first, second in zip(old, new, strict=True)
    )


def _lanes(rig: Rig) -> list[tuple[str, int]]:
    """Return each section's product, and a bit for each centimetre of its width, so that any two booms compare."""
    carried = zip(carried_by(rig.boom, rig.products), rig.boom.sections, strict=True)

    def bit(right_m: float) -> int:
        return 1 << round((right_m - LEFTMOST_M) / LANE_M)

    return [(rig.products[index].name, bit(section.right_m) - bit(section.left_m)) for index, section in carried]


def _open_lanes(windows: Windows, lanes: Sequence[tuple[str, int]], moment_s: float) -> dict[str, int]:
    open_lanes: dict[str, int] = defaultdict(int)
    for window, (name, bits) in zip(windows, lanes, strict=True):
        if window and window[0] <= moment_s < window[1]:
            open_lanes[name] |= bits
    return open_lanes
