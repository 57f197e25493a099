"""What the two drivers share whose commands act on arrival, and so must be sent at the nearest tick."""

import math

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.outputs import Window
from firmware_bridge.valves import SILENT

TICK_S = 0.02
REPEATS = 2  # of each change, on the following ticks
_TRUST_S = 1.0


class UntimedDriver:
    lookahead_s = 0.05

    def __init__(self, autopilot: Autopilot, commands: tuple[int, ...]) -> None:
        self.messages = 0
        self.veto: str | None = None
        self._autopilot = autopilot
        self._commands = commands
        self._sent_s = self._accepted_s = self._refused_s = -math.inf
        self._repeats = 0
        autopilot.listeners.append(self._hear)

    def reason_not_ready(self, now_s: float) -> str | None:
        if now_s - self._autopilot.status.heard_s > _TRUST_S / 2:
            return SILENT
        if now_s - self._refused_s <= _TRUST_S:
            return "The autopilot refuses the valve command. Run `spotwing doctor` to check the outputs' functions."
        if now_s - self._accepted_s > _TRUST_S:
            return "The autopilot does not acknowledge valve commands. Check the link."
        return self.veto

    def _arrival_s(self, now_s: float) -> float:
        return now_s + self._autopilot.clock.uplink_s

    def _is_open(self, window: Window | None, now_s: float) -> bool:
        return window is not None and window.open_s <= self._arrival_s(now_s) + TICK_S / 2 < window.close_s

    def _is_due(self, changed: bool, every_s: float, now_s: float) -> bool:
        if changed:
            self._repeats = REPEATS
        elif self._repeats:
            self._repeats -= 1
        else:
            return now_s - self._sent_s >= every_s - TICK_S / 2
        return True

    def _send(self, now_s: float, command: int, *parameters: float) -> None:
        self._autopilot.command(now_s, command, *parameters)
        self._sent_s = now_s
        self.messages += 1

    def _hear(self, message: Message, now_s: float) -> None:
        if (
            message.msgname == "COMMAND_ACK"
            and message.command in self._commands
            and self._autopilot.is_for_us(message)
        ):
            if message.result == dialect.MAV_RESULT_ACCEPTED:
                self._accepted_s = now_s
            else:
                self._refused_s = now_s
