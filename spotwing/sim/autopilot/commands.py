"""What the mock does with commands, traps included. It has no relays or sprayer, which no driver uses."""

import math

from firmware_bridge.link.mavlink import Message, dialect, message_id
from firmware_bridge.modes import mode_name, mode_names
from firmware_bridge.samples import Severity
from firmware_bridge.valves.actuator import SET_ACTUATOR
from firmware_bridge.valves.lease import PROBE_COMMAND
from spotwing.sim.autopilot.board import Board
from spotwing.sim.autopilot.reports import REPORTS

SET_SAFETY_SWITCH = 5300  # MAV_CMD_DO_SET_SAFETY_SWITCH_STATE, which only the newest pymavlink names
_EMERGENCY_STOP = 31
_STREAM_NAMES = {message_id(name): name for name in REPORTS}
_TELEMETRY_BYTES_PER_S = 9300
_FREE_FUNCTIONS = {0, 1, 22, 23, 28, *range(51, 67)}  # disabled, sprayer, gripper and RC pass-through


def execute(mock: Board, message: Message) -> int | None:
    """Carry out a COMMAND_LONG. Return its result, or None if it gets no acknowledgement."""
    match message.command:
        case dialect.MAV_CMD_SET_MESSAGE_INTERVAL:
            return _set_interval(mock, int(message.param1), message.param2 / 1e6)
        case dialect.MAV_CMD_REQUEST_MESSAGE if message.param1 in _STREAM_NAMES:
            mock.report(_STREAM_NAMES[message.param1])
        case dialect.MAV_CMD_DO_SET_SERVO | dialect.MAV_CMD_DO_REPEAT_SERVO if not mock.px4:
            return _move_servo(mock, message)
        case command if command == SET_ACTUATOR and mock.px4:
            for slot in range(6):
                if math.isfinite(value := getattr(message, f"param{slot + 1}")):
                    mock.actuators[slot] = value
            mock.write_actuators()
        case dialect.MAV_CMD_DO_AUX_FUNCTION if message.param1 == _EMERGENCY_STOP and not mock.px4:
            mock.emergency_stop = message.param2 == 2
        case command if command == SET_SAFETY_SWITCH and not mock.px4:
            mock.safety_switch = message.param1 == 0
        case dialect.MAV_CMD_COMPONENT_ARM_DISARM:
            mock.set_armed(message.param1 == 1)
        case dialect.MAV_CMD_DO_SET_MODE:
            return _set_mode(mock, message)
        case dialect.MAV_CMD_DO_SET_MISSION_CURRENT if mock.mission:
            pass
        case dialect.MAV_CMD_MISSION_START if mock.mission:
            mock.set_mode("AUTO")
        case dialect.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN:
            mock.reboot()
            return None
        case command if command == PROBE_COMMAND and mock.script_started:
            return None
        case _:
            return dialect.MAV_RESULT_UNSUPPORTED
    return dialect.MAV_RESULT_ACCEPTED


def _set_mode(mock: Board, message: Message) -> int:
    number = int(message.param3) << 24 | int(message.param2) << 16 if mock.px4 else message.param2
    name = mode_name(int(number), mock.setup.vehicle, mock.setup.firmware)
    if name not in mode_names(mock.setup.vehicle, mock.setup.firmware):
        return dialect.MAV_RESULT_FAILED
    mock.set_mode(name)
    return dialect.MAV_RESULT_ACCEPTED


def _set_interval(mock: Board, number: int, interval_s: float) -> int:
    if mock.px4:
        if _STREAM_NAMES.get(number) in (None, "HEARTBEAT", "WIND", "EKF_STATUS_REPORT"):
            return dialect.MAV_RESULT_FAILED
        # It accepts any rate, then slows all its streams to stay under the link's cap.
        cap = mock.parameters["MAV_1_RATE"] or math.inf
        mock.stream(_STREAM_NAMES[number], interval_s * max(_TELEMETRY_BYTES_PER_S / cap, 1))
        return dialect.MAV_RESULT_ACCEPTED
    if number not in _STREAM_NAMES or 0 < math.floor(interval_s * 1000) * 0.0008 < mock.servos.loop_s - 1e-4:
        return dialect.MAV_RESULT_DENIED
    mock.stream(_STREAM_NAMES[number], interval_s)
    return dialect.MAV_RESULT_ACCEPTED


def _move_servo(mock: Board, message: Message) -> int:
    number, pwm_us = int(message.param1) % 256, int(message.param2) % 65536
    if not 1 <= number <= 32:
        return dialect.MAV_RESULT_FAILED
    if mock.parameters.get(f"SERVO{number}_FUNCTION", -1) not in _FREE_FUNCTIONS:
        mock.send("STATUSTEXT", Severity.INFO, f"ServoRelayEvent: Channel {number} is already in use".encode())
        return dialect.MAV_RESULT_FAILED
    if message.command == dialect.MAV_CMD_DO_SET_SERVO:
        mock.servos.set(number, pwm_us, mock.now_s)
    else:
        mock.servos.repeat(number, pwm_us, mock.trim_us(number), int(message.param3), message.param4, mock.now_s)
    return dialect.MAV_RESULT_ACCEPTED
