"""Which autopilot outputs carry the valves, and when each is to be open."""

from dataclasses import dataclass, field
from typing import get_args

from firmware_bridge.errors import LinkError
from firmware_bridge.link.streams import REPORT_HZ
from firmware_bridge.modes import Firmware, Vehicle, mode_names
from firmware_bridge.valves.drivers import DRIVERS, DriverKind

SHORTEST_LEASE_S = 0.1
LONGEST_LEASE_S = 1.0

_IO_CHIP_OUTPUTS = 8
_IO_CHIP_READ_S = 0.055  # ArduPilot reads them back once more than 50 ms have passed
_REPORT_GAP_S = 1.25 / REPORT_HZ
_UNTIMED_SLACK_S = 0.035  # by which the nearest ticks and the link's jitter can shorten a pulse


@dataclass(frozen=True, slots=True)
class Output:
    """A servo output, numbered from 1 as in the autopilot's SERVOn parameters."""

    number: int
    open_us: int = 2000
    closed_us: int = 1000

    def __post_init__(self) -> None:
        # ArduPilot accepts any of these mistakes: output 265 moves output 9, and it does not clamp a PWM.
        if not 1 <= self.number <= 32:
            raise LinkError(f"output {self.number} does not exist. Use a servo output from 1 to 32.")
        if not (800 <= self.open_us <= 2200 and 800 <= self.closed_us <= 2200):
            raise LinkError(
                f"output {self.number}: {self.open_us} and {self.closed_us} us are not both servo pulses. "
                "Set open_us and closed_us between 800 and 2200."
            )
        if self.open_us == self.closed_us:
            raise LinkError(f"output {self.number}: open_us and closed_us are both {self.open_us}. Make them differ.")

    def is_open(self, pwm_us: int) -> bool:
        """Half open counts as open. No pulses at all, reported as 0, counts as closed."""
        return pwm_us != 0 and (pwm_us - self.closed_us) / (self.open_us - self.closed_us) > 0.1


@dataclass(frozen=True, slots=True)
class Window:
    """When an output is to be open, on the flight's clock."""

    open_s: float
    close_s: float


@dataclass(frozen=True, slots=True)
class ValveSetup:
    """All that the link, the driver and the autopilot's script must agree on. An unsafe one cannot be built."""

    outputs: tuple[Output, ...]  # the valves, then the pump if there is one
    driver: str = "lua"
    vehicle: Vehicle = "copter"
    modes: tuple[str, ...] = ("AUTO",)
    lease_s: float = 0.3
    max_on_s: float | None = None  # the longest that the valves' own electronics stay on, if they have such a limit
    system: int = 1
    signing_key: bytes | None = field(default=None, repr=False)

    @property
    def kind(self) -> DriverKind:
        return DRIVERS[self.driver]

    @property
    def firmware(self) -> Firmware:
        return self.kind.firmware

    def shortest_seen_s(self, index: int) -> float:
        """Return the shortest pulse on one of the outputs that is sure to appear in the autopilot's reports."""
        return max(_REPORT_GAP_S, self._readback_s(index)) + (0.0 if self.kind.scripted else _UNTIMED_SLACK_S)

    def confirm_within_s(self, index: int) -> float:
        """Return how long after a window's edge a report may still, rightly, show an output as it was before."""
        return self.kind.late_s + self._readback_s(index)

    def _readback_s(self, index: int) -> float:
        """Any ArduPilot board is taken to have an IO chip, since most do."""
        return _IO_CHIP_READ_S if self.firmware == "ardupilot" and self.outputs[index].number <= _IO_CHIP_OUTPUTS else 0

    def __post_init__(self) -> None:
        for what, value, known in (
            ("valve driver", self.driver, DRIVERS),
            ("vehicle", self.vehicle, get_args(Vehicle)),
        ):
            if value not in known:
                raise LinkError(f"there is no {what} called {value!r}. Use one of {', '.join(known)}.")
        self._check_outputs()
        self._check_times()
        modes = mode_names(self.vehicle, self.firmware)
        for mode in self.modes:
            if mode not in modes:
                raise LinkError(f"a {self.vehicle} has no mode called {mode!r}. Use any of {', '.join(modes)}.")
        if not 1 <= self.system <= 254:
            raise LinkError(f"{self.system} is not a vehicle's system id. Use the autopilot's own, from 1 to 254.")

    def _check_outputs(self) -> None:
        numbers = [output.number for output in self.outputs]
        if len(numbers) > (most := self.kind.most_outputs):
            able = [
                name for name, kind in DRIVERS.items() if kind.firmware == self.firmware and kind.most_outputs > most
            ]
            way_out = f"Use {' or '.join(able) or 'fewer'}."
            raise LinkError(f"the {self.driver} driver takes at most {most} outputs, not {len(numbers)}. {way_out}")
        for number in numbers:
            if numbers.count(number) > 1:
                raise LinkError(f"output {number} is used twice. Give each valve and the pump an output of its own.")

    def _check_times(self) -> None:
        if not SHORTEST_LEASE_S <= self.lease_s <= LONGEST_LEASE_S:
            raise LinkError(
                f"a lease of {self.lease_s * 1000:g} ms is out of range. "
                f"Use {SHORTEST_LEASE_S * 1000:g} to {LONGEST_LEASE_S * 1000:g} ms."
            )
        if self.max_on_s is not None and not 0.1 <= self.max_on_s <= 5.0:
            raise LinkError(f"a maximum on-time of {self.max_on_s * 1000:g} ms is out of range. Use 100 to 5000 ms.")
        if self.kind.latching and self.max_on_s is None:
            raise LinkError(
                "PX4 outputs latch, so a valve would stay open if this computer died. Fit a valve driver with a "
                "maximum on-time and declare it in the rig. A signal-loss timeout does not count: the PWM goes on."
            )
