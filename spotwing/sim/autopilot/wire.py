"""A simulated link with delay, loss, cuts and stalls. Its clock is whatever it was last told."""

import math
import random
from collections import deque

from firmware_bridge.link.transport import Transport

_QUICKEST_S = 0.0005
_SERIAL_BUFFER_S = 0.3


class Lane:
    """One direction of the wire. Frames keep their order."""

    def __init__(self, wire: "Wire", seed: str) -> None:
        self._wire = wire
        self._random = random.Random(seed)
        self._frames: deque[tuple[float, bytes]] = deque()
        self._sent_s = self._delay_s = self._busy_until_s = self._last_arrival_s = -math.inf

    @property
    def next_arrival_s(self) -> float:
        return max(self._frames[0][0], self._wire.stalled_until_s) if self._frames else math.inf

    def put(self, frame: bytes, time_s: float) -> None:
        wire = self._wire
        if time_s < wire.cut_until_s or (wire.loss and self._random.random() < wire.loss):
            return
        if time_s != self._sent_s:  # frames sent together travel together
            self._sent_s = time_s
            self._delay_s = max(self._random.gauss(wire.delay_s, wire.jitter_s), _QUICKEST_S)
        if wire.baud:
            if self._busy_until_s > time_s + _SERIAL_BUFFER_S:
                return
            time_s = self._busy_until_s = max(self._busy_until_s, time_s) + len(frame) * 10 / wire.baud
        self._last_arrival_s = max(self._last_arrival_s, time_s + self._delay_s)
        self._frames.append((self._last_arrival_s, frame))

    def take(self, time_s: float) -> bytes:
        frames, arrived = self._frames, []
        if time_s >= self._wire.stalled_until_s:
            while frames and frames[0][0] <= time_s:
                arrived.append(frames.popleft()[1])
        return b"".join(arrived)

    def clear(self) -> None:
        self._frames.clear()


class WireEnd:
    def __init__(self, wire: "Wire", inbound: Lane, outbound: Lane) -> None:
        self.problem: str | None = None
        self.baud = wire.baud
        self._wire, self._inbound, self._outbound = wire, inbound, outbound

    def read(self) -> bytes:
        return self._inbound.take(self._wire.now_s)

    def write(self, frame: bytes) -> None:
        self._outbound.put(frame, self._wire.now_s)

    def close(self) -> None:
        """The wire outlives a companion, which may start again on it."""


class Wire:
    """Each way takes `delay_s`, with a standard deviation of `jitter_s`. A share `loss` of all frames vanishes."""

    def __init__(self, seed: int = 0, delay_s: float = 0.010, jitter_s: float = 0.005, baud: int | None = None) -> None:
        self.delay_s, self.jitter_s, self.baud = delay_s, jitter_s, baud
        self.loss = 0.0
        self.now_s = 0.0
        self.cut_until_s = self.stalled_until_s = -math.inf
        self.up, self.down = Lane(self, f"up {seed}"), Lane(self, f"down {seed}")
        self.companion: Transport = WireEnd(self, self.down, self.up)
        self.autopilot: Transport = WireEnd(self, self.up, self.down)

    def cut(self, seconds: float = math.inf) -> None:
        """Lose all that is on the way, and all that is sent for a time."""
        self.cut_until_s = self.now_s + seconds
        self.up.clear()
        self.down.clear()

    def stall(self, seconds: float) -> None:
        """Deliver nothing for a time, then all of it at once."""
        self.stalled_until_s = self.now_s + seconds

    def relay(self, now_s: float, companion: Transport, autopilot: Transport | None = None) -> None:
        """Carry bytes for a real link to a companion and, unless the mock is the far end, one to an autopilot."""
        self.now_s = now_s
        for link, end in ((companion, self.companion), (autopilot, self.autopilot)):
            if link is not None:
                if data := link.read():
                    end.write(data)
                data = end.read()
                for start in range(0, len(data), 1024):  # what a stall held back is too much for one datagram
                    link.write(data[start : start + 1024])
