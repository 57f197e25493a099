"""What the pilot reads in the ground station."""

import math

from edge.spray.interlocks import Hold
from firmware_bridge.autopilot import Autopilot
from firmware_bridge.samples import Severity

SETTLE_S = 0.3  # a state must last this long to be worth a message
QUIET_S = 1.0
REPEAT_S = 10.0


class PilotNotices:
    def __init__(self, autopilot: Autopilot, wet: bool) -> None:
        self.text = ""
        self._autopilot, self._wet = autopilot, wet
        self._hold: Hold | None = None
        self._since_s = self._said_s = self._shown_s = self._warned_s = -math.inf

    def step(self, now_s: float, hold: Hold | None, speed_m_s: float, top_speed_m_s: float | None) -> None:
        if hold != self._hold:
            self._hold, self._since_s = hold, now_s
        state = f"hold: {hold.value}" if hold else "spraying" if self._wet else "dry run"
        routine = hold is None or hold.interlock.routine
        due = state != self.text or (not routine and now_s - self._said_s >= REPEAT_S)
        if due and now_s - self._since_s >= SETTLE_S and now_s - self._said_s >= QUIET_S:
            self.text, self._said_s = state, now_s
            self._autopilot.say(f"Spotwing {state}", Severity.INFO if routine else Severity.WARNING, now_s)
        too_fast = hold is None and top_speed_m_s is not None and speed_m_s > top_speed_m_s
        if too_fast and now_s - self._warned_s >= REPEAT_S:
            self._warned_s = now_s
            self._autopilot.say(f"Spotwing misses ground: slow to {top_speed_m_s:.1f} m/s", Severity.WARNING, now_s)
        if now_s - self._shown_s >= 1.0:
            self._shown_s = now_s
            self._autopilot.show("SPRAYING", float(hold is None and self._wet), now_s)
