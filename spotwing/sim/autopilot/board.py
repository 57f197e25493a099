"""The mock autopilot's state: its clock, parameters, outputs and streams, and the switches that a simulation throws."""

import math
import random
from collections.abc import Callable, Mapping

from firmware_bridge.link.mavlink import AUTOPILOT_COMPONENT, Codec, Message
from firmware_bridge.modes import mode_numbers
from firmware_bridge.outputs import ValveSetup
from spotwing.sim.autopilot.servos import Edge, Servos
from spotwing.sim.autopilot.vehicle import Motion, VehicleState
from spotwing.sim.autopilot.wire import Wire

Fields = tuple[object, ...]
Reports = Mapping[str, Callable[["Board"], list[Fields]]]

UNASKED_INTERVALS_S = {"HEARTBEAT": 1.0, "TIMESYNC": 10.0}
_DRIFT = 50e-6  # the most that an ordinary crystal is off by


class Board:
    def __init__(
        self,
        wire: Wire,
        setup: ValveSetup,
        motion: Motion,
        reports: Reports,
        parameters: dict[str, float],
        seed: int,
        start_s: float,
        stamp_noise_s: float,
    ) -> None:
        self.setup, self.parameters, self.reports = setup, parameters, reports
        self.px4 = setup.firmware == "px4"
        self.now_s = wire.now_s = start_s
        self.random = random.Random(f"autopilot {seed}")
        self.armed = self.failsafe = self.script_started = False
        self.estimator_failsafe = self.battery_failsafe = self.emergency_stop = self.safety_switch = False
        self.mode_number = self._first_mode = next(iter(mode_numbers(setup.vehicle, setup.firmware).values()))
        self.gps_fix = 6
        self.gps_accuracy_m: float | None = None  # None is typical of the fix; 0 reports none
        self.second_gps: tuple[int, float | None] | None = None  # its fix and accuracy
        self.wind_m_s: tuple[float, float] | None = None  # towards north and east, if the autopilot estimates it
        self.aux_reported = True  # on PX4's UARTs, only if the card's extras.txt starts that stream
        self.fixes_sent: dict[int, int] = {}  # the newest of each receiver's
        self.estimator_ok = True
        self.rc_us = [1500] * 16
        self.tank_share: float | None = None
        self.mission: list[Message] = []
        self.texts: list[str] = []  # what the companion told the pilot
        loop_s = 1 / parameters.get("SCHED_LOOP_RATE", 400)
        self.servos = Servos(setup, start_s - self.random.uniform(0, loop_s), loop_s)
        self._wire, self._motion, self._stamp_noise_s = wire, motion, stamp_noise_s
        self._codec = Codec(setup.system, AUTOPILOT_COMPONENT, setup.signing_key)
        self._clock_rate = 1 + self.random.uniform(-_DRIFT, _DRIFT)
        self._state: tuple[float, VehicleState] | None = None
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

    def set_armed(self, armed: bool) -> None:
        self.armed = armed
        if self.px4:
            self.write_actuators()

    def write_actuators(self) -> None:
        """PX4 keeps the last command while disarmed, and obeys it once armed or pre-armed."""
        live = self.armed or self.parameters["COM_PREARM_MODE"] == 2
        for output, value in zip(self.setup.outputs, self.actuators, strict=False):
            low_us, high_us = sorted((output.open_us, output.closed_us))
            pwm_us = output.closed_us
            if live and math.isfinite(value):
                pwm_us = round(low_us + (min(max(value, -1), 1) + 1) / 2 * (high_us - low_us))
            self.servos.set(output.number, pwm_us, self.now_s)

    def set_mode(self, name: str) -> None:
        self.mode_number = mode_numbers(self.setup.vehicle, self.setup.firmware)[name]
        if not self.px4:
            self.report("HEARTBEAT")

    def stick(self, number: int, pwm_us: int | None) -> None:
        """Hold an output at one pulse whatever is commanded, as another script might. None frees it."""
        self.servos.stick(number, pwm_us, self.now_s)

    def jump_clock(self, by_s: float) -> None:
        self._booted_s -= max(by_s, -self.boot_s)

    def reboot(self, down_s: float = 3.0, *, resume: bool = False) -> None:
        """Go silent with no pulses, and come back with no rates. `resume` keeps the arming and the mode."""
        self.servos.power_off(self.now_s)
        self._down_until_s = self.now_s + down_s
        self._stream_due_s = math.inf
        if not resume:
            self.armed, self.mode_number = False, self._first_mode

    def state(self) -> VehicleState:
        if self._state is None or self._state[0] != self.now_s:
            self._state = (self.now_s, self._motion(self.now_s))
        return self._state[1]

    def noisy_stamp_ms(self) -> int:
        return max(round((self.boot_s + self.random.gauss(0, self._stamp_noise_s)) * 1000), 0) % 2**32

    def trim_us(self, number: int) -> int:
        return int(self.parameters.get(f"SERVO{number}_TRIM", 1500))

    def send(self, name: str, *fields: object) -> None:
        if self._down_until_s == math.inf:
            self._wire.down.put(self._codec.encode(name, *fields), self.now_s)

    def reply(self, message: Message, name: str, *fields: object) -> None:
        self.send(name, message.get_srcSystem(), message.get_srcComponent(), *fields)

    def report(self, name: str) -> None:
        for fields in self.reports[name](self):
            self.send(name, *fields)

    def stream(self, name: str, interval_s: float) -> None:
        """Messages with one interval go out together, as from one of the firmware's buckets."""
        self._intervals_s.pop(name, None)
        if interval_s > 0:
            self._intervals_s[name] = interval_s
        self._next_s = {each: self._next_s.get(each, self.now_s) for each in self._intervals_s.values()}
        self._schedule_streams()

    def _boot(self) -> None:
        self._booted_s, self._down_until_s = self.now_s, math.inf
        self._intervals_s = dict(UNASKED_INTERVALS_S)
        self._next_s = dict.fromkeys(self._intervals_s.values(), self.now_s)
        self._schedule_streams()
        self.actuators = [math.nan] * 6
        self.set_armed(self.armed)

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
