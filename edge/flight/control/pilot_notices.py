"""What the pilot reads in the ground station."""

import math

from edge.log.records import Tick
from edge.spray.interlocks import DOSE_LIMIT, LEAST_DOSE, Hold
from firmware_bridge.autopilot import Autopilot
from firmware_bridge.samples import Severity

SETTLE_S = 0.3  # a state must last this long to be worth a message
QUIET_S = 1.0
REPEAT_S = 10.0


class PilotNotices:
    def __init__(self, autopilot: Autopilot, wet: bool, working_m_s: float) -> None:
        self.text = ""
        self._autopilot, self._wet, self._working_m_s = autopilot, wet, working_m_s
        self._hold: Hold | None = None
        self._since_s = self._said_s = self._shown_s = self._warned_s = -math.inf

    def step(self, tick: Tick, top_speed_m_s: float | None) -> None:
        now_s, hold = tick.time_s, tick.hold
        if hold != self._hold:
            self._hold, self._since_s = hold, now_s
        state = f"hold: {hold.value}" if hold else "spraying" if self._wet else "dry run"
        routine = hold is None or hold.interlock.routine
        due = state != self.text or (not routine and now_s - self._said_s >= REPEAT_S)
        if due and now_s - self._since_s >= SETTLE_S and now_s - self._said_s >= QUIET_S:
            self.text, self._said_s = state, now_s
            self._autopilot.say(f"Spotwing {state}", Severity.INFO if routine else Severity.WARNING, now_s)
        if hold is None and now_s - self._warned_s >= REPEAT_S and (warning := self._warning(tick, top_speed_m_s)):
            self._warned_s = now_s
            self._autopilot.say(f"Spotwing {warning}", Severity.WARNING, now_s)
        if now_s - self._shown_s >= 1.0:
            self._shown_s = now_s
            self._autopilot.show("SPRAYING", float(hold is None and self._wet), now_s)

    def _warning(self, tick: Tick, top_speed_m_s: float | None) -> str | None:
        if tick.dose is not None and tick.dose < LEAST_DOSE:
            return f"doses only {tick.dose:.0%}: slow to {self._working_m_s:.1f} m/s"
        if tick.sight and tick.sight.alignment.blind:
            return "cannot align: ground has no texture"
        if top_speed_m_s is None or tick.pose is None or abs(tick.pose.velocity) <= top_speed_m_s:
            return None
        if top_speed_m_s < self._working_m_s / DOSE_LIMIT:  # so slow a pass would be held for its dose
            return "misses ground: camera sees too late"
        return f"misses ground: slow to {top_speed_m_s:.1f} m/s"
