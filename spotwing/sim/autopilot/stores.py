"""The mock's parameters and mission, and the messages that read and write them."""

from collections.abc import Mapping

from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.parameters import integer_as_float_bits, parameter_value, required_parameters
from spotwing.sim.autopilot.board import Board


def loaded_parameters(setup: ValveSetup, changes: Mapping[str, float | None]) -> dict[str, float]:
    """Return a stock vehicle's parameters after the rig's file was loaded, then changed. None removes one."""
    stock = _stock_px4() if setup.firmware == "px4" else _stock_ardupilot(setup.vehicle == "rover")
    loaded = {**stock, **{parameter.name: parameter.value for parameter in required_parameters(setup)}, **changes}
    return {name: value for name, value in loaded.items() if value is not None}


def _stock_ardupilot(rover: bool) -> dict[str, float]:
    stock: dict[str, float] = {"SCR_ENABLE": 0, "SERVO_32_ENABLE": 0, "SIM_SPEEDUP": 1, "EK3_AFFINITY": 0}
    stock |= {"GPS_AUTO_SWITCH": 1, "GPS_PRIMARY": 0, "GPS1_TYPE": 1, "GPS2_TYPE": 1}
    stock |= {"RCMAP_ROLL": 1, "RCMAP_PITCH": 2, "RCMAP_THROTTLE": 3, "RCMAP_YAW": 4}
    if rover:
        stock |= {"SCHED_LOOP_RATE": 50, "MODE_CH": 8}
    else:
        stock |= {"SCHED_LOOP_RATE": 400, "FLTMODE_CH": 5, "WP_YAW_BEHAVIOR": 2, "TUNE": 0}
    motors = {1: 26, 3: 70} if rover else {1: 33, 2: 34, 3: 35, 4: 36}
    for number in range(1, 17):
        stock |= {f"SERVO{number}_FUNCTION": motors.get(number, 0), f"SERVO{number}_TRIM": 1500}
        stock[f"RC{number}_OPTION"] = 0
    return stock


def _stock_px4() -> dict[str, float]:
    stock: dict[str, float] = {"COM_PREARM_MODE": 0, "MPC_YAW_MODE": 0, "MAV_1_RATE": 0, "SYS_AUTOSTART": 4001}
    stock |= {"SENS_GPS_MASK": 7, "SENS_GPS_PRIME": 0, "RC_MAP_FLTMODE": 5}
    switches = ("ARM", "KILL", "TERM", "RETURN", "LOITER", "OFFB", "GEAR", "PAY")
    stock |= {"RC_MAP_FLAPS": 0} | {f"RC_MAP_{name}_SW": 0 for name in switches}
    stock |= {"RC_MAP_ROLL": 1, "RC_MAP_PITCH": 2, "RC_MAP_THROTTLE": 3, "RC_MAP_YAW": 4}
    return stock | {f"PWM_MAIN_FUNC{number}": 100 + number if number <= 4 else 0 for number in range(1, 9)}


def answer_parameter(mock: Board, message: Message) -> None:
    name = message.param_id
    if name not in mock.parameters:
        return
    if message.msgname == "PARAM_SET":
        mock.parameters[name] = parameter_value(message, mock.setup.firmware)
        if mock.px4:
            mock.write_actuators()
    value, kind = mock.parameters[name], dialect.MAV_PARAM_TYPE_REAL32
    if mock.px4:
        value, kind = integer_as_float_bits(int(value)), dialect.MAV_PARAM_TYPE_INT32
    mock.send("PARAM_VALUE", name.encode(), value, kind, len(mock.parameters), 65535)


class MissionUpload:
    def __init__(self, count: int) -> None:
        self._count = count
        self._items: list[Message] = []

    def answer(self, mock: Board, message: Message) -> None:
        if message.msgname == "MISSION_ITEM_INT" and len(self._items) == self._count and not mock.px4:
            mock.reply(message, "MISSION_ACK", dialect.MAV_MISSION_ERROR)  # ArduPilot does not confirm twice
            return
        if message.msgname == "MISSION_ITEM_INT" and message.seq == len(self._items) < self._count:
            self._items.append(message)
        if len(self._items) < self._count:
            mock.reply(message, "MISSION_REQUEST", len(self._items))
        else:
            mock.mission, mock.parameters["MIS_TOTAL"] = self._items, self._count
            mock.reply(message, "MISSION_ACK", dialect.MAV_MISSION_ACCEPTED)
