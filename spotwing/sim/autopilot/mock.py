"""The mock autopilot's main loop: messages in, the script, and streams out."""

import math
from collections.abc import Mapping

from firmware_bridge.link.mavlink import Message
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.samples import Severity
from firmware_bridge.script import lease_script
from spotwing.sim.autopilot.board import UNASKED_INTERVALS_S, Board
from spotwing.sim.autopilot.commands import execute
from spotwing.sim.autopilot.reports import REPORTS
from spotwing.sim.autopilot.script import POLL_MS, QUEUE_LENGTH, LuaScript, ScriptCrashError
from spotwing.sim.autopilot.stores import MissionUpload, answer_parameter, loaded_parameters
from spotwing.sim.autopilot.vehicle import Motion
from spotwing.sim.autopilot.wire import Wire


class MockAutopilot(Board):
    """A disarmed copter, rover or PX4 vehicle that has been set up for `setup`, at the far end of `wire`.

    `parameters` changes or removes some. `script` is the text on its card: True for the setup's own.
    """

    def __init__(
        self,
        wire: Wire,
        setup: ValveSetup,
        motion: Motion,
        *,
        seed: int = 0,
        start_s: float = 0.0,
        stamp_noise_s: float = 0.002,
        parameters: Mapping[str, float | None] | None = None,
        script: str | bool = True,
    ) -> None:
        self._card = setup.kind.scripted and script and (script if isinstance(script, str) else lease_script(setup))
        self._script: LuaScript | None = None
        self._upload = MissionUpload(0)
        loaded = loaded_parameters(setup, parameters or {})
        super().__init__(wire, setup, motion, REPORTS, loaded, seed, start_s, stamp_noise_s)

    def step(self, now_s: float) -> None:
        """Run everything that is due by `now_s`, each at its own moment."""
        while True:
            arrival_s = self._wire.up.next_arrival_s
            if arrival_s <= now_s:
                arrival_s = self.servos.next_loop_s(arrival_s)
            due_s = min(arrival_s, self._script_due_s, self._stream_due_s, self._down_until_s)
            if due_s > now_s:
                break
            self.now_s = max(due_s, self.now_s)
            self.servos.advance(self.now_s)
            if due_s == self._down_until_s:
                self._boot()
            elif due_s == arrival_s:
                self._receive(self._wire.up.take(due_s + 1e-8))
            elif due_s == self._script_due_s:
                self._run_script()
            else:
                self._send_streams()
        self.now_s = self._wire.now_s = now_s
        self.servos.advance(now_s)

    def reboot(self, down_s: float = 3.0, *, resume: bool = False) -> None:
        super().reboot(down_s, resume=resume)
        self._script, self._script_due_s = None, math.inf

    def crash_script(self, cause: str = "exceeded time limit") -> None:
        self._script, self._script_due_s = None, math.inf
        self.send("STATUSTEXT", Severity.CRITICAL, f"Lua: {cause}".encode()[:50])

    def _boot(self) -> None:
        super()._boot()
        self._script = LuaScript(self, self._card) if self._card and self.parameters["SCR_ENABLE"] else None
        self._script_due_s = math.inf
        self.script_started = self._script is not None  # its claim on the probe command outlives a crash
        for output in self.setup.outputs if self.script_started else ():
            self.servos.set(output.number, self.trim_us(output.number), self.now_s)

    def _run_script(self) -> None:
        now_ms, wait_ms = self.boot_ms, None
        try:
            wait_ms = self._script.run(now_ms) if self._script else None
        except ScriptCrashError as error:
            self.crash_script(str(error))
        self._script_due_s = self._booted_s + (now_ms + wait_ms) / 1000 / self._clock_rate if wait_ms else math.inf

    def _receive(self, data: bytes) -> None:
        for message in self._codec.decode(data):
            if self._down_until_s == math.inf and getattr(message, "target_system", 0) in (0, self.setup.system):
                self._handle(message)

    def _handle(self, message: Message) -> None:
        match message.msgname:
            case "TUNNEL" if self._script and len(self._script.inbox) < QUEUE_LENGTH:
                self._script.inbox.append(message)
                if self._script_due_s == math.inf:
                    self._script_due_s = self.now_s + (POLL_MS - self.boot_s * 1000 % POLL_MS) / 1000
            case "TIMESYNC" if message.tc1 == 0:
                self.send("TIMESYNC", int(self.boot_s * 1e9), message.ts1)
            case "COMMAND_LONG":
                if (result := execute(self, message)) is not None:
                    sender = (message.get_srcSystem(), message.get_srcComponent())
                    self.send("COMMAND_ACK", message.command, result, 0, 0, *sender)
            case "REQUEST_DATA_STREAM":
                for name in [name for name in REPORTS if name not in UNASKED_INTERVALS_S]:
                    self.stream(
                        name, 1 / message.req_message_rate if message.start_stop * message.req_message_rate else 0
                    )
            case "PARAM_REQUEST_READ" | "PARAM_SET":
                answer_parameter(self, message)
            case "MISSION_COUNT" | "MISSION_ITEM_INT":
                if message.msgname == "MISSION_COUNT":
                    self._upload = MissionUpload(message.count)
                self._upload.answer(self, message)
            case "STATUSTEXT":
                self.texts.append(message.text)
