"""Stands in for the pilot of a simulated vehicle: arms it, starts its mission and changes its mode."""

from firmware_bridge.errors import LinkError
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.modes import mode_numbers
from firmware_bridge.outputs import ValveSetup

_READY_S = 90.0  # a fresh SITL needs about 40 s before its estimator uses the GPS
_SIH_QUADCOPTER = 10040  # an airframe that only PX4's SITL has


def require_simulator(conversation: Conversation) -> None:
    if conversation.autopilot.setup.firmware == "px4":
        # Real boards may have the simulator's module, but all have pulse widths for their outputs.
        found = conversation.read_parameters(["SYS_AUTOSTART", "PWM_MAIN_MIN1"])
        simulated = found == {"SYS_AUTOSTART": _SIH_QUADCOPTER}
    else:
        simulated = bool(conversation.read_parameters(["SIM_SPEEDUP"]))
    if not simulated:
        raise LinkError("This autopilot is not a simulator, and only a simulator is ever armed. Connect to SITL.")


def wait_for_position(conversation: Conversation) -> None:
    if not conversation.wait(_READY_S, lambda: conversation.autopilot.status.estimator_ok):
        raise LinkError("The simulator has no position estimate. Start it again, or read its log.")


def mode_command(setup: ValveSetup, name: str) -> tuple[int, ...]:
    """Return the command and its parameters."""
    number = mode_numbers(setup.vehicle, setup.firmware)[name]
    mode = (number >> 16 & 0xFF, number >> 24) if setup.firmware == "px4" else (number,)
    return dialect.MAV_CMD_DO_SET_MODE, dialect.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode


def change_mode(conversation: Conversation, name: str) -> bool:
    conversation.command(*mode_command(conversation.autopilot.setup, name))
    return conversation.wait(1.0, lambda: conversation.autopilot.status.mode == name)


def arm(conversation: Conversation) -> None:
    """Arm in a mode that needs a position, so that this returns only once the vehicle can navigate."""
    require_simulator(conversation)
    autopilot = conversation.autopilot
    mode = "LOITER" if autopilot.setup.firmware == "px4" else "GUIDED"
    end_s = conversation.now_s + _READY_S
    with conversation.listening("STATUSTEXT") as texts:
        while not (autopilot.status.armed and autopilot.status.mode == mode):
            if conversation.now_s > end_s:
                said = f" It said: {texts[-1].text}." if texts else ""
                raise LinkError(f"The simulator would not arm in {mode}.{said} Start it again.")
            if conversation.wait(1.0, lambda: autopilot.status.estimator_ok) and change_mode(conversation, mode):
                conversation.command(dialect.MAV_CMD_COMPONENT_ARM_DISARM, 1)
                conversation.wait(1.0, lambda: autopilot.status.armed)


def start_mission(conversation: Conversation) -> None:
    """Arm, and fly the uploaded mission in AUTO from its first item."""
    arm(conversation)
    if conversation.autopilot.setup.firmware == "ardupilot":
        conversation.command(dialect.MAV_CMD_DO_SET_MISSION_CURRENT, 1)
    conversation.command(dialect.MAV_CMD_MISSION_START)
    if not conversation.wait(2.0, lambda: conversation.autopilot.status.mode == "AUTO"):
        raise LinkError("The simulator would not start its mission. Read its messages in a ground station.")


def disarm(conversation: Conversation) -> None:
    """The autopilot refuses this in the air."""
    conversation.command(dialect.MAV_CMD_COMPONENT_ARM_DISARM, 0)
    conversation.wait(1.0, lambda: not conversation.autopilot.status.armed)
