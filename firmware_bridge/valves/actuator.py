"""Drives up to six outputs on PX4 with DO_SET_ACTUATOR. They latch: only the valves' own electronics end a spray."""

import math
from collections.abc import Sequence

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.mavlink import Message
from firmware_bridge.outputs import Window
from firmware_bridge.valves import ARMED, DISARMED
from firmware_bridge.valves.untimed import TICK_S, UntimedDriver

SET_ACTUATOR = 187  # MAV_CMD_DO_SET_ACTUATOR, which only the newest pymavlink names
_REST_S = 0.75 * TICK_S  # a close must last about a servo pulse, however soon the next tick comes


class ActuatorDriver(UntimedDriver):
    """The setup's outputs are Actuator Set 1, 2, 3 and so on, in order."""

    def __init__(self, autopilot: Autopilot, ground_test: bool = False) -> None:
        super().__init__(autopilot, (SET_ACTUATOR,))
        self._ground_test = ground_test
        self._outputs = autopilot.setup.outputs
        self._longest_s = (autopilot.setup.max_on_s or 0.0) - 2 * TICK_S
        self._opened_s: list[float | None] = [None] * len(self._outputs)
        self._closed_s = [-math.inf] * len(self._outputs)

    def command(self, windows: Sequence[Window | None], now_s: float) -> None:
        before, armed = list(self._opened_s), self._autopilot.status.armed
        # PX4 obeys in any state, and keeps what it cannot obey yet for later.
        self.veto = None if armed != self._ground_test else ARMED if armed else DISARMED
        for index, window in zip(range(len(before)), windows, strict=True):
            self._follow(index, None if self.veto else window, now_s)
        if self._is_due(self._opened_s != before, 0.1, now_s):
            self._send_states(now_s)

    def close_all(self, now_s: float) -> None:
        for index in range(len(self._outputs)):
            self._follow(index, None, now_s)
        self._is_due(True, 0.0, now_s)
        self._send_states(now_s)

    def _follow(self, index: int, window: Window | None, now_s: float) -> None:
        opened_s, wanted = self._opened_s[index], self._is_open(window, now_s)
        if opened_s is None:
            if wanted and now_s - self._closed_s[index] >= _REST_S:
                self._opened_s[index] = now_s
        # A long spray closes for a moment, which restarts the valve's own timer before it runs out.
        elif not wanted or now_s - opened_s >= self._longest_s:
            self._opened_s[index], self._closed_s[index] = None, now_s

    def _send_states(self, now_s: float) -> None:
        # Every valve is stated every time, since what NaN does depends on the version. Zero would be half open.
        values = [
            1.0 if (opened_s is not None) == (output.open_us > output.closed_us) else -1.0
            for output, opened_s in zip(self._outputs, self._opened_s, strict=True)
        ]
        self._send(now_s, SET_ACTUATOR, *values, *[math.nan] * (6 - len(values)), 0)

    def _hear(self, message: Message, now_s: float) -> None:
        super()._hear(message, now_s)
        if message.msgname == "SERVO_OUTPUT_RAW":  # some versions never acknowledge this command
            self._accepted_s = now_s
