"""The mock's outputs and the timers that change them. Their history does not depend on how the mock is stepped."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

from firmware_bridge.outputs import ValveSetup


@dataclass(frozen=True, slots=True)
class Edge:
    """A change of what a valve is given. A valve driver that reaches its maximum on-time makes one too."""

    time_s: float
    output: int
    pwm_us: int


class Servos:
    def __init__(self, setup: ValveSetup, start_s: float, loop_s: float) -> None:
        self.pwm_us = [0] * 33  # by output number; 0 is no pulses
        self.edges: list[Edge] = []
        self.open: set[int] = set()
        self._outputs = {output.number: output for output in setup.outputs}
        self._max_on_s = setup.max_on_s
        self._start_s, self.loop_s = start_s, loop_s
        self._events: list[tuple[float, int, Hashable, Callable[[float], None]]] = []
        self._timers: dict[Hashable, int] = {}
        self._order = itertools.count()
        self._repeating: int | None = None
        self._changes: deque[tuple[float, int, int]] = deque(maxlen=256)  # when, which, and the pulse before
        self._commanded_us = [0] * 33
        self._stuck_us: dict[int, int | None] = {}

    def next_loop_s(self, time_s: float, period_s: float | None = None) -> float:
        """Return the first turn of the main loop, or of a slower task, at or after a time."""
        period_s = period_s or self.loop_s
        return self._start_s + math.ceil((time_s - self._start_s) / period_s - 1e-6) * period_s

    def advance(self, time_s: float) -> None:
        while self._events and self._events[0][0] <= time_s:
            due_s, order, timer, action = heapq.heappop(self._events)
            if timer is None or self._timers.get(timer) == order:
                action(due_s)

    def set(self, number: int, pwm_us: int, time_s: float) -> None:
        if number == self._repeating:
            self._timers.pop("repeat", None)
        self._write(number, pwm_us, time_s)

    def repeat(self, number: int, pwm_us: int, trim_us: int, count: int, cycle_s: float, time_s: float) -> None:
        """One timer serves every output, so this abandons any other output's pulse where it stands."""
        half_s = int(cycle_s * 1000) % 65536 // 2 / 1000

        def flip(flips_left: int, now_s: float) -> None:
            self._write(number, trim_us if flips_left % 2 else pwm_us, now_s)
            if flips_left != 1:
                self._at(self.next_loop_s(now_s + half_s + 1e-4, 0.02), "repeat", partial(flip, flips_left - 1))

        self._repeating = number
        self._timers.pop("repeat", None)
        if count:
            flip(2 * count, time_s)

    def override(self, number: int, pwm_us: int, trim_us: int, duration_s: float, time_s: float) -> None:
        """A script's timed override, which starts at the next loop and lasts whole loops."""
        start_s = self.next_loop_s(time_s + 1e-5)
        self._at(start_s, None, partial(self._write, number, pwm_us))
        self._at(self.next_loop_s(start_s + duration_s), number, partial(self._write, number, trim_us))

    def stick(self, number: int, pwm_us: int | None, time_s: float) -> None:
        self._stuck_us[number] = pwm_us
        self._write(number, self._commanded_us[number], time_s)

    def pwm_us_at(self, numbers: range, time_s: float) -> list[int]:
        """Return what some outputs were a moment ago."""
        then_us = list(self.pwm_us)
        for changed_s, number, before_us in reversed(self._changes):
            if changed_s <= time_s:
                break
            then_us[number] = before_us
        return then_us[numbers.start : numbers.stop]

    def power_off(self, time_s: float) -> None:
        self._events.clear()
        for number in range(1, 33):
            self._write(number, 0, time_s)

    def _at(self, time_s: float, timer: Hashable, action: Callable[[float], None]) -> None:
        """Schedule an action, in place of whatever the same timer held."""
        self._timers[timer] = order = next(self._order)
        heapq.heappush(self._events, (time_s, order, timer, action))

    def _write(self, number: int, pwm_us: int, time_s: float) -> None:
        self._commanded_us[number] = pwm_us
        pwm_us = self._stuck_us.get(number) or pwm_us
        if pwm_us == self.pwm_us[number]:
            return
        self._changes.append((time_s, number, self.pwm_us[number]))
        self.pwm_us[number] = pwm_us
        self._timers.pop(("on-time", number), None)
        self._give(number, pwm_us, time_s)
        if self._max_on_s is not None and number in self.open:
            cut_off = partial(self._give, number, self._outputs[number].closed_us)
            self._at(time_s + self._max_on_s, ("on-time", number), cut_off)

    def _give(self, number: int, pwm_us: int, time_s: float) -> None:
        self.edges.append(Edge(time_s, number, pwm_us))
        if number in self._outputs and self._outputs[number].is_open(pwm_us):
            self.open.add(number)
        else:
            self.open.discard(number)
