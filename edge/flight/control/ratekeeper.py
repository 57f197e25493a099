"""When the valve loop takes its next tick."""

import math
import time
from collections.abc import Callable

from edge.rig.geometry import TICK_S

STEADY_S = 2.5 * TICK_S  # of even ticks after an early one, since each tick may use the link


class Ratekeeper:
    """Ticks 50 times a second. News brings a tick forward, and the next ones follow on from it.

    `wait_for_news` waits at most so many seconds, and returns whether there is any.
    """

    def __init__(self, wait_for_news: Callable[[float], bool] | None) -> None:
        self.due_s = time.monotonic()
        self._wait_for_news, self._early_s = wait_for_news, -math.inf

    def rest(self, ticked_s: float) -> None:
        # After a stall, go on from now: a burst of late ticks would decide nothing new.
        self.due_s = max(self.due_s + TICK_S, ticked_s + TICK_S / 2)
        listening = self._wait_for_news if ticked_s >= self._early_s + STEADY_S else None
        if listening and listening(self._left_s()):
            self.due_s = self._early_s = min(self.due_s, time.monotonic())
        else:
            time.sleep(self._left_s())

    def _left_s(self) -> float:
        return max(self.due_s - time.monotonic(), 0.0)
