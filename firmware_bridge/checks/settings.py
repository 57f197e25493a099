"""Checks of the autopilot's parameters."""

import re

from firmware_bridge.checks.result import Check, verdict
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.parameters import FIRST_SCRIPT_FUNCTION, required_parameters

_FACING_FORWARD = {"ardupilot": ("WP_YAW_BEHAVIOR", (2, 1, 3)), "px4": ("MPC_YAW_MODE", (0, 3, 4))}  # the default first
_PX4_PULSE = re.compile(r"PWM_MAIN_(MIN|MAX|DIS|FAIL)\d+")
# The parameters that each hold the number of an RC channel with a job.
_ARDUPILOT_STICKS = ("RCMAP_ROLL", "RCMAP_PITCH", "RCMAP_THROTTLE", "RCMAP_YAW")
_PX4_JOBS = (
    "ROLL", "PITCH", "THROTTLE", "YAW", "FLTMODE", "ARM_SW", "KILL_SW", "TERM_SW", "RETURN_SW", "LOITER_SW", "OFFB_SW",
    "GEAR_SW", "PAY_SW", "FLAPS",
)  # fmt: skip
_TUNING_CHANNEL = 6


def check_parameters(conversation: Conversation) -> list[Check]:
    """Return a failed check for each wrong parameter, or one passed check."""
    required = required_parameters(conversation.autopilot.setup)
    values = conversation.read_parameters(parameter.name for parameter in required)
    if "PWM_MAIN_" in "".join(values) and not any(map(_PX4_PULSE.fullmatch, values)):
        # PX4's simulator has functions for its outputs, but fixed pulses.
        required = [parameter for parameter in required if not _PX4_PULSE.fullmatch(parameter.name)]
    failures = []
    for parameter in required:
        name, value = parameter.name, values.get(parameter.name)
        if value is None:
            failures.append(Check("parameters", False, f"The autopilot has no {name}.", _advice_for_missing(name)))
        elif value != parameter.value:
            found = f"{name} is {value:g}, so {parameter.otherwise}."
            fix = f"Set {name} to {parameter.value} and restart the autopilot."
            ours = FIRST_SCRIPT_FUNCTION <= value < FIRST_SCRIPT_FUNCTION + 16 and name.startswith("SERVO")
            if "_FUNC" in name and value > 0 and not (ours or 301 <= value <= 306):
                fix = f"Something else uses this output, maybe a motor. Move the valve or, if it is free: {fix}"
            failures.append(Check("parameters", False, found, fix))
    return failures or [Check("parameters", True, f"all {len(required)} read back as the rig needs")]


def check_heading(conversation: Conversation) -> list[Check]:
    """A copter must face the way it flies, or the camera does not see the ground before the boom does."""
    setup = conversation.autopilot.setup
    if setup.vehicle != "copter":
        return []
    name, forward = _FACING_FORWARD[setup.firmware]
    value = conversation.read_parameters([name]).get(name)
    found = f"{name} could not be read"
    if value is not None:
        found = f"{name} is {value:g}, so missions {'face' if value in forward else 'do not face'} the way they go"
    return [verdict("heading", value in forward, found, f"Set {name} to {forward[0]}.")]


def check_switch_channel(conversation: Conversation, channel: int) -> Check:
    """The pilot's spray switch must have no other job, or a change of mode, say, would also start the spray."""
    setup = conversation.autopilot.setup
    if setup.firmware == "px4":
        maps = [f"RC_MAP_{job}" for job in _PX4_JOBS]
    else:
        maps = [*_ARDUPILOT_STICKS, "MODE_CH" if setup.vehicle == "rover" else "FLTMODE_CH"]
    functions = []  # each gives this very channel a job unless it is 0
    if setup.firmware == "ardupilot" and channel <= 16:
        functions = [f"RC{channel}_OPTION", *["TUNE"] * (channel == _TUNING_CHANNEL and setup.vehicle == "copter")]
    values = conversation.read_parameters([*maps, *functions])
    jobs = [
        f"{name} is {value:g}" for name, value in values.items() if (value if name in functions else value == channel)
    ]
    if not values:
        return Check("switch channel", False, "The autopilot's RC settings could not be read.", "Check the link.")
    found = f"channel {channel} has another job: {', '.join(jobs)}" if jobs else f"channel {channel} has no other job"
    return verdict("switch channel", not jobs, found, "Put the spray switch on a free one, and set limits.rc_channel.")


def _advice_for_missing(name: str) -> str:
    if name == "SCR_ENABLE":
        return "Check that this board and firmware have it: scripts need more than 1 MB of flash."
    if name.startswith("PWM_"):
        return (
            "Use outputs that this board has. With an IO chip, MAIN 1 to 8 are outputs 1 to 8, and AUX 1 is output 17."
        )
    return "Check that the autopilot has this output, and that it is enabled."
