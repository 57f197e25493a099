"""A flight's holds, each under the name of what really caused it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.rig.geometry import TICK_S
from edge.spray.causes import CODES, REASONS, Reason
from edge.spray.interlocks import HEARTBEAT_AGE_S, Hold
from spotwing.maps.flights.ticks import NOT_RUNNING, Ticks

SILENT_S = 0.3  # with no pose and no report of the outputs
START_UP_S = 5.0
# What goes stale when the link does, and comes back a little after it.
LINK_SYMPTOMS = [CODES[hold] for hold in (Hold.STALE_POSE, Hold.POOR_FIX, Hold.SWITCH, Hold.VALVES, Hold.BAD_POSE)]
NO_LINK = CODES[Hold.NO_LINK]


class Stretch(NamedTuple):
    from_s: float
    to_s: float
    reason: Reason | None  # None while free to spray
    start_up: bool  # before the mission, or in its first seconds, and before any valve could open


def root_causes(ticks: Ticks) -> NDArray[np.uint8]:
    """Return each moment's hold. A lost link first shows as stale telemetry, and a restart as a link coming up."""
    codes, times_s = ticks.moments["hold"].astype(np.uint8), ticks.times_s
    heard_s = np.r_[-np.inf, times_s[ticks.moments["heard"] != 0], np.inf]
    before = np.searchsorted(heard_s, times_s, "right") - 1
    silent = heard_s[before + 1] - heard_s[before] > SILENT_S
    lost = (codes == NO_LINK) | (silent & np.isin(codes, LINK_SYMPTOMS) & (before > 0))
    after_loss = times_s - np.maximum.accumulate(np.where(lost & (before > 0), times_s, -np.inf)) < HEARTBEAT_AGE_S
    codes[lost | (after_loss & np.isin(codes, LINK_SYMPTOMS))] = NO_LINK
    for start_s in ticks.starts_s[1:]:
        first, last = np.searchsorted(times_s, (start_s, start_s + START_UP_S))
        if (free := np.flatnonzero(codes[first:last] == 0)).size and ticks.moments["armed"][first - 1]:
            codes[first : first + free[0]] = NOT_RUNNING
    return codes


def stretches_of(ticks: Ticks, codes: NDArray[np.uint8]) -> list[Stretch]:
    """The last moment only marks the end, and is left out."""
    times_s = ticks.times_s
    firsts = np.flatnonzero(np.diff(codes[:-1].astype(int), prepend=-1))
    begun_s = min(times_s[ticks.moments["on_mission"] != 0][:1], default=np.inf)
    started_s = min([*times_s[codes == 0][:1], begun_s + START_UP_S]) + TICK_S / 2
    ends_s = np.r_[times_s[firsts[1:]], times_s[-1:]]
    return [
        Stretch(from_s, to_s, REASONS[code], bool(code and to_s <= started_s))
        for from_s, to_s, code in zip(times_s[firsts].tolist(), ends_s.tolist(), codes[firsts].tolist(), strict=False)
    ]
