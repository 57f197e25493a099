"""The autopilot parameters that a rig needs."""

import struct
from dataclasses import dataclass

from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.modes import Firmware
from firmware_bridge.outputs import ValveSetup

FIRST_SCRIPT_FUNCTION = 94
_FIRST_PX4_ACTUATOR_FUNCTION = 301
_TRIM_OUTSIDE = "the closed pulse may lie outside MIN to MAX, which stops the autopilot from arming"


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    value: int
    otherwise: str  # what goes wrong with another value


def required_parameters(setup: ValveSetup) -> list[Parameter]:
    required = []
    if setup.kind.scripted:
        required.append(Parameter("SCR_ENABLE", 1, "the valve script cannot run"))
    if (setup.firmware, setup.vehicle) == ("ardupilot", "rover"):
        # Rover's default is 50 Hz, at which it denies any request for more than 40 messages a second.
        required.append(Parameter("SCHED_LOOP_RATE", 400, "telemetry and valve edges would be too coarse"))
    if setup.firmware == "ardupilot" and any(output.number > 16 for output in setup.outputs):
        required.append(Parameter("SERVO_32_ENABLE", 1, "outputs above 16 do not exist"))
    if setup.firmware == "px4":
        # Pre-armed outputs do not change on arming. Otherwise a command that is still stored would open its valve then.
        required.append(Parameter("COM_PREARM_MODE", 2, "a valve could open on arming, and none can be primed"))
    for index, output in enumerate(setup.outputs):
        not_closed = f"this valve would not rest at its closed {output.closed_us} us"
        low_us, high_us = sorted((output.open_us, output.closed_us))
        if setup.firmware == "px4":
            wanted = [
                ("FUNC", _FIRST_PX4_ACTUATOR_FUNCTION + index, "valve commands would not reach this output"),
                ("MIN", low_us, "the valve would get another pulse than the rig says"),
                ("MAX", high_us, "the valve would get another pulse than the rig says"),
                ("DIS", output.closed_us, f"{not_closed} when disarmed"),
                ("FAIL", output.closed_us, f"{not_closed} in a failsafe"),
            ]
            bank, number = ("MAIN", output.number) if output.number <= 16 else ("AUX", output.number - 16)
            required += [Parameter(f"PWM_{bank}_{name}{number}", value, why) for name, value, why in wanted]
        else:
            function = FIRST_SCRIPT_FUNCTION + index if setup.kind.scripted else 0
            required += [
                Parameter(f"SERVO{output.number}_FUNCTION", function, "the valve driver cannot time this output"),
                # A pulse ends at TRIM, not MIN, and TRIM defaults to half open.
                Parameter(f"SERVO{output.number}_TRIM", output.closed_us, not_closed),
                Parameter(f"SERVO{output.number}_MIN", low_us, _TRIM_OUTSIDE),
                Parameter(f"SERVO{output.number}_MAX", high_us, _TRIM_OUTSIDE),
            ]
    return required


def param_file(setup: ValveSetup) -> str:
    """Return a parameter file: Mission Planner's and MAVProxy's form for ArduPilot, QGroundControl's for PX4."""
    header = (
        "# Spotwing valve outputs. Check that no motor or servo uses them, load this, then restart the autopilot.\n"
    )
    line = f"{setup.system}\t1\t{{}}\t{{}}\t6\n" if setup.firmware == "px4" else "{},{}\n"
    values = {parameter.name: parameter.value for parameter in required_parameters(setup)}
    if (setup.firmware, setup.vehicle) == ("px4", "copter"):
        values["MPC_YAW_MODE"] = 4  # turn first; by default it flies the start of each pass sideways, and cannot spray
    return header + "".join(line.format(name, value) for name, value in values.items())


def integer_as_float_bits(value: int) -> float:
    """PX4 sends an integer parameter's bytes in the message's float, where ArduPilot converts its value."""
    return struct.unpack("<f", struct.pack("<i", value))[0]


def parameter_value(message: Message, firmware: Firmware | None) -> float:
    if firmware == "px4" and message.param_type != dialect.MAV_PARAM_TYPE_REAL32:
        return struct.unpack("<i", struct.pack("<f", message.param_value))[0]
    return message.param_value
