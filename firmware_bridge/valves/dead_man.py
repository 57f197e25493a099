"""Drives up to 16 outputs through the Lua script on ArduPilot, with leases timed in the autopilot's own clock."""

import math
from collections.abc import Sequence

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.outputs import Window
from firmware_bridge.valves import ARMED, DISARMED, SILENT, lease
from firmware_bridge.valves.lease import Lease, Verdict

_SAME_EDGE_S = 0.002  # the autopilot's own loop is no finer
_RENEW_S = 0.055  # every third tick, so that three renewals in a row may be lost
_IDLE_S = 0.095
_REPEATS = 2  # of each change, on the following ticks
_TRUST_S = 1.0
_UNCLAIMED = (lease.PROBE_COMMAND, dialect.MAV_RESULT_UNSUPPORTED)

_REFUSALS: dict[int, str] = {
    Verdict.BAD_SEAL: "The valve script on the autopilot was made for another rig or signing key, or by an older "
    "Spotwing. Write it again with `spotwing init`, copy it to APM/scripts and restart the autopilot.",
    Verdict.OUT_OF_ORDER: "The valve script gets newer leases from elsewhere. Stop the other Spotwing on this vehicle.",
    Verdict.BAD_TIME: "Leases reach the valve script too late. Use a faster link.",
    Verdict.OUTPUT_UNSAFE: "A valve's SERVOn_FUNCTION or SERVOn_TRIM is wrong, so it might not close. "
    "Load the rig's .param file and restart the autopilot.",
}
_VETOES: dict[int, str] = {
    Verdict.EMERGENCY_STOP: "The emergency stop is on, so the valve script keeps the valves closed. Release it.",
    Verdict.SAFETY_SWITCH: "The safety switch is on, so the autopilot gives no pulses. Press it.",
    Verdict.ARMED: ARMED,
    Verdict.DISARMED: DISARMED,
    Verdict.MODE: "The valve script does not allow this mode. Change to one of limits.modes.",
    Verdict.ESTIMATOR: "The autopilot is in an estimator failsafe, so the valve script keeps the valves closed. Land.",
    Verdict.BATTERY: "The autopilot is in a battery failsafe, so the valve script keeps the valves closed. Land.",
}


class DeadManDriver:
    lookahead_s = 0.08

    def __init__(self, autopilot: Autopilot, ground_test: bool = False) -> None:
        self.messages = 0
        self.veto: str | None = None
        self._autopilot = autopilot
        self._ground_test = ground_test
        self._lease_s = autopilot.setup.lease_s
        self._key = lease.seal_key(autopilot.setup)
        self._closed: Sequence[Window | None] = [None] * len(autopilot.setup.outputs)
        self._held: Sequence[Window | None] = self._closed  # the last lease's windows, not cut to its length
        self._repeats = self._session = self._stamp_ms = 0
        self._sent_s = self._probed_s = self._reported_s = self._obeyed_s = self._unsupported_s = -math.inf
        self._sent_by_stamp: dict[int, float] = {}
        self._verdict: int = Verdict.TAKEN
        autopilot.listeners.append(self._hear)

    def command(self, windows: Sequence[Window | None], now_s: float) -> None:
        wanted = [window if window and self._is_due(window, now_s) else None for window in windows]
        pairs = zip(self._held, wanted, strict=True)
        if any(self._differs(held, window, now_s) for held, window in pairs if held or window):
            self._repeats = _REPEATS
        elif self._repeats:
            self._repeats -= 1
        elif now_s - self._sent_s < (min(_RENEW_S, self._lease_s / 4) if any(wanted) else _IDLE_S):
            return
        self._send(wanted, now_s)

    def close_all(self, now_s: float) -> None:
        self._repeats = _REPEATS
        self._send(self._closed, now_s)

    def reason_not_ready(self, now_s: float) -> str | None:
        if now_s - self._autopilot.status.heard_s > _TRUST_S / 2:
            return SILENT
        if self._autopilot.clock.offset_s is None:
            return "The autopilot's clock is not aligned, so no lease can be timed."
        if now_s - self._obeyed_s <= _TRUST_S:
            return self.veto
        if now_s - self._reported_s <= _TRUST_S:
            return _REFUSALS.get(self._verdict, "The valve script has not taken a lease yet.")
        if now_s - self._unsupported_s <= 3 * _TRUST_S:
            return (
                "The valve script is not running. Copy it to APM/scripts on the autopilot's card, "
                "set SCR_ENABLE to 1 and restart the autopilot."
            )
        return "The valve script does not answer: it may have crashed. Read the autopilot's messages and restart it."

    def _is_due(self, window: Window, now_s: float) -> bool:
        # Written so that NaN closes.
        return window.open_s <= now_s + self.lookahead_s and window.open_s < window.close_s > now_s

    def _differs(self, held: Window | None, wanted: Window | None, now_s: float) -> bool:
        """Whether the script's plan is wrong from now on. A close beyond the lease is left to the renewals."""
        if held is None or held.close_s <= now_s:
            return wanted is not None
        if wanted is None:
            return True
        expiry_s = self._sent_s + self._lease_s
        return (
            abs(max(held.open_s, now_s) - max(wanted.open_s, now_s)) > _SAME_EDGE_S
            or abs(min(held.close_s, expiry_s) - min(wanted.close_s, expiry_s)) > _SAME_EDGE_S
        )

    def _send(self, windows: Sequence[Window | None], now_s: float) -> None:
        offset_s = self._autopilot.clock.offset_s
        if offset_s is not None:
            stamp_ms = math.floor((now_s + offset_s) * 1000)
            if 0 <= self._stamp_ms - stamp_ms < 10:  # two leases in one millisecond, or a corrected offset
                stamp_ms = self._stamp_ms + 1
            start_s = stamp_ms / 1000 - offset_s
            windows_ms = tuple([self._in_ms(window, start_s, now_s) if window else None for window in windows])
        elif any(self._held) or self._repeats:  # no time can be trusted, but the next stamp still closes
            stamp_ms, windows, windows_ms = self._stamp_ms + 1, self._closed, ()
        else:
            return
        payload = lease.pack_lease(Lease(self._session, stamp_ms, windows_ms, self._ground_test), self._key)
        self._autopilot.tell(now_s, "TUNNEL", *lease.tunnel_fields(lease.LEASE_TYPE, payload))
        self.messages += 1
        self._held, self._sent_s, self._stamp_ms = windows, now_s, stamp_ms
        self._sent_by_stamp[stamp_ms % 2**32] = now_s
        if len(self._sent_by_stamp) > 64:
            del self._sent_by_stamp[next(iter(self._sent_by_stamp))]
        if now_s - max(self._reported_s, self._probed_s) > _TRUST_S:
            self._probed_s = now_s
            self._autopilot.command(now_s, lease.PROBE_COMMAND)

    def _in_ms(self, window: Window, start_s: float, now_s: float) -> tuple[int, int]:
        open_ms = 0 if window.open_s <= now_s else max(round((window.open_s - start_s) * 1000), 0)
        return open_ms, max(round(min(window.close_s - start_s, self._lease_s) * 1000), 0)

    def _hear(self, message: Message, now_s: float) -> None:
        if message.msgname == "TUNNEL" and message.payload_type == lease.REPORT_TYPE:
            session, stamp_ms, verdict = lease.REPORT.unpack(bytes(message.payload[: lease.REPORT.size]))
            self._reported_s, self._verdict = now_s, verdict
            if verdict == Verdict.TAKEN or verdict > Verdict.OUTPUT_UNSAFE:
                self.veto = None if verdict == Verdict.TAKEN else _VETOES.get(verdict, "The valve script vetoes.")
            if session != self._session:
                self._session, self._obeyed_s, self._sent_s = session, -math.inf, -math.inf
            elif verdict == Verdict.OUTPUT_UNSAFE:
                self._obeyed_s = -math.inf
            else:
                self._obeyed_s = max(self._obeyed_s, self._sent_by_stamp.get(stamp_ms, -math.inf))
        elif message.msgname == "COMMAND_ACK" and (message.command, message.result) == _UNCLAIMED:
            self._unsupported_s = now_s
