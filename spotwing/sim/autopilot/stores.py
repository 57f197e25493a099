"""The mock's parameters and mission, and the messages that read and write them."""

from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.parameters import integer_as_float_bits, required_parameters
from spotwing.sim.autopilot.board import Board


def loaded_parameters(setup: ValveSetup) -> dict[str, float]:
    """Return a stock vehicle's parameters after the rig's .param file was loaded."""
    stock: dict[str, float] = {}
    if setup.firmware == "ardupilot":
        rover = setup.vehicle == "rover"
        motors = {1: 26, 3: 70} if rover else {1: 33, 2: 34, 3: 35, 4: 36}
        stock = {"SCR_ENABLE": 0, "SERVO_32_ENABLE": 0, "SIM_SPEEDUP": 1, "SCHED_LOOP_RATE": 50 if rover else 400}
        for number in range(1, 17):
            stock |= {f"SERVO{number}_FUNCTION": motors.get(number, 0), f"SERVO{number}_TRIM": 1500}
    return stock | {parameter.name: parameter.value for parameter in required_parameters(setup)}


def answer_parameter(mock: Board, message: Message) -> None:
    name = message.param_id
    if name not in mock.parameters:
        return
    if message.msgname == "PARAM_SET":
        mock.parameters[name] = message.param_value
    value, kind = mock.parameters[name], dialect.MAV_PARAM_TYPE_REAL32
    if mock.setup.firmware == "px4":
        value, kind = integer_as_float_bits(int(value)), dialect.MAV_PARAM_TYPE_INT32
    mock.send("PARAM_VALUE", name.encode(), value, kind, len(mock.parameters), 65535)


class MissionUpload:
    def __init__(self, count: int) -> None:
        self._count = count
        self._items: list[Message] = []

    def answer(self, mock: Board, message: Message) -> None:
        if message.msgname == "MISSION_ITEM_INT" and message.seq == len(self._items) < self._count:
            self._items.append(message)
        if len(self._items) < self._count:
            mock.reply(message, "MISSION_REQUEST", len(self._items))
        else:
            mock.mission, mock.parameters["MIS_TOTAL"] = self._items, self._count
            mock.reply(message, "MISSION_ACK", dialect.MAV_MISSION_ACCEPTED)
