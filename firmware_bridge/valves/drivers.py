"""The table of valve drivers. A new one is a class in this folder and a row here."""

from dataclasses import dataclass

from firmware_bridge.modes import Firmware


@dataclass(frozen=True, slots=True)
class DriverKind:
    implementation: str  # a ValveDriver, as "module:class" in this folder
    firmware: Firmware
    most_outputs: int
    late_s: float = 0.12  # the most that an output may follow its window by, with a command lost on the way
    scripted: bool = False  # the autopilot's script times each edge, so a command may be sent at any moment
    latching: bool = False  # the autopilot keeps an output open after this process has died


DRIVERS = {
    "lua": DriverKind("dead_man:DeadManDriver", "ardupilot", 16, scripted=True),
    # ArduPilot has one timer for all repeats, so a second output would leave the first open.
    "repeat-servo": DriverKind("repeat_servo:RepeatServoDriver", "ardupilot", 1),
    "px4-actuator": DriverKind("actuator:ActuatorDriver", "px4", 6, latching=True),
}
