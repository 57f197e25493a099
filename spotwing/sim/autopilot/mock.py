"""The mock autopilot: its clock, its main loop, and the switches that a simulation throws."""

import math
import random
from collections.abc import Callable, Mapping

from firmware_bridge.link.mavlink import AUTOPILOT_COMPONENT, Codec, Message
from firmware_bridge.modes import mode_numbers
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.samples import Severity
from spotwing.sim.autopilot import commands, stores
from spotwing.sim.autopilot.reports import REPORTS
from spotwing.sim.autopilot.script import POLL_MS, QUEUE_LENGTH, Script, ValveScript
from spotwing.sim.autopilot.servos import Edge, Servos
from spotwing.sim.autopilot.vehicle import Motion, VehicleState
from spotwing.sim.autopilot.wire import Wire

_UNASKED_INTERVALS_S = {"HEARTBEAT": 1.0, "TIMESYNC": 10.0}
_DRIFT = 50e-6  # the most that an ordinary crystal is off by


class MockAutopilot:
    """A disarmed copter, rover or PX4 vehicle that has been set up for `setup`, at the far end of `wire`.

    `parameters` replaces some of the right ones. `script` makes the script at each boot; None leaves the card empty.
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
        parameters: Mapping[str, float] | None = None,
        script: Callable[["MockAutopilot", ValveSetup], Script] | None = ValveScript,
    ) -> None:
        self.setup = setup
        self.now_s = wire.now_s = start_s
        self.random = random.Random(f"autopilot {seed}")
        self.parameters = stores.loaded_parameters(setup) | dict(parameters or {})
        self.armed = self.failsafe = False
        self.mode_number = self._first_mode = next(iter(mode_numbers(setup.vehicle, setup.firmware).values()))
        self.gps_fix = 6
        self.estimator_ok = True
        self.rc_us = [1500] * 16
        self.tank_share: float | None = None
        self.mission: list[Message] = []
        self.texts: list[str] = []  # what the companion told the pilot
        loop_s = 1 / self.parameters.get("SCHED_LOOP_RATE", 400)
        self.servos = Servos(setup, start_s - self.random.uniform(0, loop_s), loop_s)
        self._wire, self._motion, self._stamp_noise_s, self._make_script = wire, motion, stamp_noise_s, script
        self._codec = Codec(setup.system, AUTOPILOT_COMPONENT, setup.signing_key)
        self._clock_rate = 1 + self.random.uniform(-_DRIFT, _DRIFT)
        self._state: tuple[float, VehicleState] | None = None
        self._upload = stores.MissionUpload(0)
        self._script: Script | None = None
        self._next_s: dict[float, float] = {}  # by interval
        self._boot()
        self._booted_s -= self.random.uniform(100, 3000)

    @property
    def edges(self) -> list[Edge]:
        return self.servos.edges

    @property
    def boot_s(self) -> float:
        return (self.now_s - self._booted_s) * self._clock_rate

    @property
    def boot_ms(self) -> int:
        return int(self.boot_s * 1000 + 1e-3)

    def open_outputs(self) -> set[int]:
        return set(self.servos.open)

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

    def set_armed(self, armed: bool) -> None:
        self.armed = armed
        if self.setup.firmware == "px4":
            commands.write_actuators(self)

    def set_mode(self, name: str) -> None:
        self.mode_number = mode_numbers(self.setup.vehicle, self.setup.firmware)[name]
        self.report("HEARTBEAT")

    def jump_clock(self, by_s: float) -> None:
        self._booted_s -= max(by_s, -self.boot_s)

    def reboot(self, down_s: float = 3.0, *, resume: bool = False) -> None:
        """Go silent with no pulses, and come back with no rates. `resume` keeps the arming and the mode."""
        self.servos.power_off(self.now_s)
        self._down_until_s = self.now_s + down_s
        self._script, self._script_due_s, self._stream_due_s = None, math.inf, math.inf
        if not resume:
            self.armed, self.mode_number = False, self._first_mode

    def crash_script(self) -> None:
        self._script, self._script_due_s = None, math.inf
        self.send("STATUSTEXT", Severity.CRITICAL, b"Lua: exceeded time limit")

    def state(self) -> VehicleState:
        if self._state is None or self._state[0] != self.now_s:
            self._state = (self.now_s, self._motion(self.now_s))
        return self._state[1]

    def noisy_stamp_ms(self) -> int:
        return max(round((self.boot_s + self.random.gauss(0, self._stamp_noise_s)) * 1000), 0) % 2**32

    def trim_us(self, number: int) -> int:
        return int(self.parameters.get(f"SERVO{number}_TRIM", 1500))

    def override(self, number: int, pwm_us: int, duration_ms: int) -> None:
        self.servos.override(number, pwm_us, self.trim_us(number), duration_ms / 1000, self.now_s)

    def send(self, name: str, *fields: object) -> None:
        if self._down_until_s == math.inf:
            self._wire.down.put(self._codec.encode(name, *fields), self.now_s)

    def reply(self, message: Message, name: str, *fields: object) -> None:
        self.send(name, message.get_srcSystem(), message.get_srcComponent(), *fields)

    def report(self, name: str) -> None:
        for fields in REPORTS[name](self):
            self.send(name, *fields)

    def stream(self, name: str, interval_s: float) -> None:
        """Messages with one interval go out together, as from one of the firmware's buckets."""
        self._intervals_s.pop(name, None)
        if interval_s > 0:
            self._intervals_s[name] = interval_s
        self._next_s = {each: self._next_s.get(each, self.now_s) for each in self._intervals_s.values()}
        self._schedule_streams()

    def _boot(self) -> None:
        self._booted_s, self._down_until_s, self._script_due_s = self.now_s, math.inf, math.inf
        self._intervals_s = dict(_UNASKED_INTERVALS_S)
        self._next_s = dict.fromkeys(self._intervals_s.values(), self.now_s)
        self._schedule_streams()
        self.actuators = [math.nan] * 6
        self.set_armed(self.armed)
        enabled = self.setup.driver == "lua" and self.parameters["SCR_ENABLE"]
        self._script = self._make_script(self, self.setup) if enabled and self._make_script else None
        self.script_started = self._script is not None  # its claim on the probe command outlives a crash
        for output in self.setup.outputs if self.script_started else ():
            self.servos.set(output.number, self.trim_us(output.number), self.now_s)

    def _schedule_streams(self) -> None:
        self._stream_due_s = self.servos.next_loop_s(min(self._next_s.values())) if self._next_s else math.inf

    def _send_streams(self) -> None:
        for interval_s, next_s in self._next_s.items():
            if next_s <= self.now_s + 1e-7:
                self._next_s[interval_s] = max(next_s + interval_s, self.now_s + 1e-4)
                for name, each_s in self._intervals_s.items():
                    if each_s == interval_s:
                        self.report(name)
        self._schedule_streams()

    def _run_script(self) -> None:
        now_ms = self.boot_ms
        wait_ms = self._script.run(now_ms) if self._script else None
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
                if (result := commands.execute(self, message)) is not None:
                    sender = (message.get_srcSystem(), message.get_srcComponent())
                    self.send("COMMAND_ACK", message.command, result, 0, 0, *sender)
            case "REQUEST_DATA_STREAM":
                for name in [name for name in REPORTS if name not in _UNASKED_INTERVALS_S]:
                    self.stream(
                        name, 1 / message.req_message_rate if message.start_stop * message.req_message_rate else 0
                    )
            case "PARAM_REQUEST_READ" | "PARAM_SET":
                stores.answer_parameter(self, message)
            case "MISSION_COUNT" | "MISSION_ITEM_INT":
                if message.msgname == "MISSION_COUNT":
                    self._upload = stores.MissionUpload(message.count)
                self._upload.answer(self, message)
            case "STATUSTEXT":
                self.texts.append(message.text)
