"""One pass over a flight's ticks: when it held and why, and how late its findings were."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from edge.log.records import Tick
from edge.rig.geometry import TICK_S
from edge.spray.interlocks import Hold

LONGEST_TICK_S = 0.5
STALLED = "control was not running"


class Stretch(NamedTuple):
    from_s: float
    to_s: float
    reason: str | None  # None while free to spray


@dataclass
class Timeline:
    stretches: list[Stretch] = field(default_factory=list)
    latencies_ms: Counter[int] = field(default_factory=Counter)
    travelled_m: float = 0.0
    first_spray_s: float | None = None

    @property
    def seconds(self) -> float:
        return self.stretches[-1].to_s - self.stretches[0].from_s if self.stretches else 0.0

    def holds(self) -> list[tuple[str, int, float]]:
        """Return each reason with its count and seconds, the longest first."""
        counts, seconds = Counter[str](), dict[str, float]()
        for from_s, to_s, reason in self.stretches:
            if reason is not None:
                counts[reason] += 1
                seconds[reason] = seconds.get(reason, 0.0) + to_s - from_s
        return sorted(((reason, counts[reason], seconds[reason]) for reason in counts), key=lambda row: -row[2])

    def latency_ms(self, percent: float) -> int | None:
        left = percent / 100 * self.latencies_ms.total()
        for milliseconds, count in sorted(self.latencies_ms.items()):
            if (left := left - count) <= 1e-9:
                return milliseconds
        return None

    def _extend(self, from_s: float, to_s: float, reason: str | None) -> None:
        if self.stretches and self.stretches[-1].reason == reason:
            from_s = self.stretches.pop().from_s
        self.stretches.append(Stretch(from_s, to_s, reason))


def timeline_of(ticks: Iterable[Tick]) -> Timeline:
    timeline, last_s = Timeline(), None
    for tick in ticks:
        from_s = tick.time_s - TICK_S if last_s is None else last_s
        stalled, last_s = tick.time_s - from_s > LONGEST_TICK_S, tick.time_s
        timeline._extend(from_s, tick.time_s, STALLED if stalled else tick.hold and tick.hold.value)
        timeline.latencies_ms.update(round(1000 * (tick.time_s - exposed_s)) for exposed_s in tick.arrived)
        if tick.pose is not None and tick.conditions.armed and not stalled and tick.hold is not Hold.STALE_POSE:
            timeline.travelled_m += abs(tick.pose.velocity) * (tick.time_s - from_s)
        if timeline.first_spray_s is None and any(bits for _, bits in tick.confirmed):
            timeline.first_spray_s = tick.time_s
    return timeline
