"""Aligns the autopilot's boot clock with the flight's clock.

A message cannot arrive before it was sent. So each TIMESYNC request bounds the offset from above, and each stamped
reply from below. Delay, jitter and stalls only loosen a bound, and the tightest recent pair brackets the truth.
"""

import math
from collections import deque

_MEMORY_S = 4.0  # over which a crystal drifts by less than half a millisecond
_FEWEST_EXCHANGES = 5
_SETTLED_EXCHANGES = 25
_WIDEST_BRACKET_S = 0.06
_JUMP_S = 0.015  # a bound that contradicts the others by more than this means that the clock jumped


class _Floor:
    """The greatest of the values seen lately."""

    def __init__(self) -> None:
        self._entries: deque[tuple[float, float]] = deque()

    @property
    def value(self) -> float:
        return self._entries[0][1] if self._entries else -math.inf

    def add(self, value: float, now_s: float) -> None:
        while self._entries and self._entries[-1][1] <= value:
            self._entries.pop()
        self._entries.append((now_s, value))

    def lower_to(self, value: float) -> None:
        newest_s = None
        while self.value > value:
            newest_s = self._entries.popleft()[0]
        if newest_s is not None:
            self._entries.appendleft((newest_s, value))

    def forget_before(self, time_s: float) -> None:
        while self._entries and self._entries[0][0] < time_s:
            self._entries.popleft()


class BootClock:
    def __init__(self) -> None:
        self.offset_s: float | None = None  # boot time minus flight time; None until it is known well enough
        self.doubt_s = 0.0  # the most that the offset can be wrong by
        self.uplink_s = 0.0  # how long a message usually takes to reach the autopilot
        self.reboots = 0
        self._requests: dict[int, float] = {}
        self._asked_s = -math.inf
        self._last_reading = (-math.inf, -math.inf)  # flight time and boot time
        self.restart()

    def restart(self) -> None:
        self.offset_s = None
        self._lowest, self._negated_highest = _Floor(), _Floor()
        self._exchanges = 0

    def request(self, now_s: float) -> int | None:
        """Return the token for a TIMESYNC request if one is due."""
        self._update(now_s)
        eager = self._exchanges < _SETTLED_EXCHANGES and now_s - self._last_reading[0] < 1.0
        if now_s - self._asked_s < (0.015 if eager else 0.095):
            return None
        self._asked_s = now_s
        token = round(now_s * 1e9) | 1
        self._requests[token] = now_s
        if len(self._requests) > 64:
            del self._requests[next(iter(self._requests))]
        return token

    def answered(self, token: int, boot_s: float, now_s: float) -> None:
        """Take a TIMESYNC reply. Replies to a ground station carry tokens that are not ours."""
        sent_s = self._requests.pop(token, None)
        if sent_s is None:
            return
        self.read(boot_s, now_s)
        self._bound(self._negated_highest, self._lowest, sent_s - boot_s, now_s)
        self._lowest.add(boot_s - now_s, now_s)
        self._exchanges += 1
        self._update(now_s)
        if self.offset_s is not None and (trip_s := boot_s - self.offset_s - sent_s) < _WIDEST_BRACKET_S:
            self.uplink_s += 0.1 * (trip_s - self.uplink_s)

    def read(self, boot_s: float, now_s: float) -> None:
        """Take a reading of the boot clock that has just arrived."""
        last_s, last_boot_s = self._last_reading
        if boot_s < last_boot_s - 0.2 and boot_s < now_s - last_s + 1.0:
            self.reboots += 1
            self.restart()
        self._last_reading = (now_s, boot_s)
        self._bound(self._lowest, self._negated_highest, boot_s - now_s, now_s)

    def flight_time(self, stamp_s: float, wrap_s: float, now_s: float) -> float | None:
        """Convert a stamp that starts again from zero every `wrap_s`, or return None if that is not possible."""
        if self.offset_s is None:
            return None
        ahead_s = math.remainder(stamp_s - self.offset_s - now_s, wrap_s)
        if ahead_s > self.doubt_s + _JUMP_S:
            self.restart()
            return None
        return now_s + min(ahead_s, 0.0)

    def unwrap(self, stamp_s: float, wrap_s: float) -> float:
        last_boot_s = self._last_reading[1]
        return stamp_s if last_boot_s < wrap_s / 2 else last_boot_s + math.remainder(stamp_s - last_boot_s, wrap_s)

    def _bound(self, own: _Floor, opposite: _Floor, value: float, now_s: float) -> None:
        if value + opposite.value > _JUMP_S:
            self.restart()
        else:
            opposite.lower_to(-value)
            own.add(value, now_s)

    def _update(self, now_s: float) -> None:
        self._lowest.forget_before(now_s - _MEMORY_S)
        self._negated_highest.forget_before(now_s - _MEMORY_S)
        low_s, high_s = self._lowest.value, -self._negated_highest.value
        if high_s == math.inf:
            self._exchanges = 0
        if self._exchanges >= _FEWEST_EXCHANGES and high_s - low_s <= _WIDEST_BRACKET_S:
            self.offset_s, self.doubt_s = (low_s + high_s) / 2, max(high_s - low_s, 0.0) / 2
        else:
            self.offset_s = None
