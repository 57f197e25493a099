"""Drives one valve with DO_REPEAT_SERVO, whose pulse the firmware ends by itself. It needs no script."""

from collections.abc import Sequence

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.outputs import Window
from firmware_bridge.valves.untimed import TICK_S, UntimedDriver

_TIMER_STEP_S = 0.02  # a 50 Hz task ends the pulse, up to this much late


class RepeatServoDriver(UntimedDriver):
    def __init__(self, autopilot: Autopilot, ground_test: bool = False) -> None:
        super().__init__(autopilot, (dialect.MAV_CMD_DO_REPEAT_SERVO, dialect.MAV_CMD_DO_SET_SERVO))
        (self._output,) = autopilot.setup.outputs
        self._open = False

    def command(self, windows: Sequence[Window | None], now_s: float) -> None:
        (window,) = windows
        was_open, self._open = self._open, self._is_open(window, now_s)
        if not self._is_due(self._open != was_open, 0.06 if self._open else 0.1, now_s):
            return
        if window and self._open:
            longest_s = self._autopilot.setup.lease_s - _TIMER_STEP_S
            pulse_s = max(min(window.close_s - self._arrival_s(now_s), longest_s), TICK_S / 2)
            # One repeat, open for the first half of the cycle. A count of 0 or less would never end.
            self._send(
                now_s, dialect.MAV_CMD_DO_REPEAT_SERVO, self._output.number, self._output.open_us, 1, 2 * pulse_s
            )
        else:
            self._send_close(now_s)

    def close_all(self, now_s: float) -> None:
        self._open = False
        self._is_due(True, 0.0, now_s)
        self._send_close(now_s)

    def _send_close(self, now_s: float) -> None:
        self._send(now_s, dialect.MAV_CMD_DO_SET_SERVO, self._output.number, self._output.closed_us)
