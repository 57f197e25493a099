"""When the valve loop takes its next tick."""

import math
import time
from collections.abc import Callable

from edge.rig.geometry import TICK_S

STEADY_S = 2.5 * TICK_S  # of even ticks after an early one, since each tick may use the link


class Ratekeeper:
    """Ticks 50 times a second. News brings a tick forward, and the next ones follow on from it.

    Only leases carry their own times. The other drivers switch on a tick, so theirs must stay `even`.
    """

    def __init__(self, now_s: float, *, even: bool) -> None:
        self.due_s, self.listening = now_s, False
        self._early_s = math.inf if even else -math.inf

    def ticked(self, now_s: float) -> None:
        # After a stall, go on from now: a burst of late ticks would decide nothing new.
        self.due_s = max(self.due_s + TICK_S, now_s + TICK_S / 2)
        self.listening = now_s >= self._early_s + STEADY_S

    def news(self, now_s: float) -> None:
        if self.listening:
            self.due_s = self._early_s = min(self.due_s, now_s)

    def rest(self, wait_for_news: Callable[[float], bool] | None) -> None:
        """Sleep on the real clock. `wait_for_news` waits at most so many seconds, and returns whether there is any."""
        if self.listening and wait_for_news and wait_for_news(self._left_s()):
            self.news(time.monotonic())
        else:
            time.sleep(self._left_s())

    def _left_s(self) -> float:
        return max(self.due_s - time.monotonic(), 0.0)
