"""The dead-man script's behaviour in Python, since the base install has no Lua. Contract tests run against both."""

from collections import deque
from typing import TYPE_CHECKING, Protocol

from firmware_bridge.link.mavlink import Message
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.parameters import required_parameters
from firmware_bridge.valves import lease
from firmware_bridge.valves.lease import Verdict, ms_between

if TYPE_CHECKING:
    from spotwing.sim.autopilot.mock import MockAutopilot

POLL_MS = 5
QUEUE_LENGTH = 10
_MESSAGES_PER_RUN = 3
_REPORT_MS = 90
_CLOCK_SLACK_MS = 30


class Script(Protocol):
    inbox: deque[Message]

    def run(self, now_ms: int) -> int | None:
        """Return the milliseconds until the next run, or None if nothing will happen until a message comes."""


class ValveScript:
    """The script that was written for `setup`."""

    def __init__(self, board: "MockAutopilot", setup: ValveSetup) -> None:
        self.inbox: deque[Message] = deque()
        self._board, self._setup = board, setup
        self._key = lease.seal_key(setup)
        self._modes = lease.allowed_modes(setup)
        needs = required_parameters(setup)
        self._needs = {need.name: need.value for need in needs if need.name.endswith(("_FUNCTION", "_TRIM"))}
        self._lease_ms = round(setup.lease_s * 1000)
        self._session = self._last_run_ms = 0
        self._last_stamp_ms: int | None = None
        self._reported_ms: int | None = None
        self._ground_test = False
        self._windows: dict[int, tuple[int, int]] = {}
        self._applied: dict[int, int] = {}

    def run(self, now_ms: int) -> int | None:
        if now_ms < self._last_run_ms:
            self._windows, self._last_stamp_ms = {}, None
        self._last_run_ms = now_ms
        for _ in range(min(len(self.inbox), _MESSAGES_PER_RUN)):
            self._receive(self.inbox.popleft(), now_ms)
        wait_ms = self._drive(now_ms)
        return wait_ms if self._windows or self.inbox else None

    def _receive(self, message: Message, now_ms: int) -> None:
        if message.payload_type != lease.LEASE_TYPE:
            return
        self._session = self._session or self._board.random.getrandbits(32) | 1
        verdict = self._take(bytes(message.payload[: message.payload_length]), now_ms)
        if self._reported_ms is None or abs(now_ms - self._reported_ms) >= _REPORT_MS:
            self._reported_ms = now_ms
            report = lease.REPORT.pack(self._session, self._last_stamp_ms or 0, verdict)
            self._board.reply(message, "TUNNEL", *lease.tunnel_fields(lease.REPORT_TYPE, report))

    def _take(self, payload: bytes, now_ms: int) -> Verdict:
        offer = lease.unpack_lease(payload, len(self._setup.outputs), self._key)
        if offer is None:
            return Verdict.BAD_SEAL
        if offer.session != self._session:
            return Verdict.OTHER_SESSION
        age_ms, last_ms = ms_between(offer.stamp_ms, now_ms), self._last_stamp_ms
        if not -_CLOCK_SLACK_MS <= age_ms < self._lease_ms:
            return Verdict.BAD_TIME
        recent = last_ms is not None and abs(ms_between(last_ms, now_ms)) <= self._lease_ms
        if recent and ms_between(last_ms or 0, offer.stamp_ms) <= 0:
            return Verdict.OUT_OF_ORDER
        if not self._needs.items() <= self._board.parameters.items():
            return Verdict.OUTPUT_UNSAFE
        self._last_stamp_ms, self._ground_test = offer.stamp_ms, offer.ground_test
        start_ms, longest_ms = now_ms - age_ms, self._lease_ms + min(age_ms, 0)
        self._windows = {
            index: (start_ms + window[0] if window[0] else now_ms, start_ms + min(window[1], longest_ms))
            for index, window in enumerate(offer.windows_ms)
            if window
        }
        return Verdict.TAKEN

    def _drive(self, now_ms: int) -> int:
        board, wait_ms = self._board, POLL_MS
        if not (not board.armed if self._ground_test else board.armed and board.mode_number in self._modes):
            self._windows = {}
        wanted = {}
        for index, (open_ms, close_ms) in list(self._windows.items()):
            if close_ms <= now_ms:
                del self._windows[index]
            elif open_ms > now_ms:
                wait_ms = min(wait_ms, open_ms - now_ms)
            else:
                wanted[index] = close_ms
        if wanted != self._applied:
            for index, output in enumerate(self._setup.outputs):
                if wanted.get(index) != self._applied.get(index):
                    pwm_us = output.open_us if index in wanted else output.closed_us
                    board.override(output.number, pwm_us, wanted.get(index, now_ms) - now_ms)
            self._applied = wanted
        return wait_ms
