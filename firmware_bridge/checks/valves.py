"""Checks of the valve driver and the outputs. Only `check_expiry` opens a valve."""

from functools import partial

from firmware_bridge.checks.result import Check, failure, verdict
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.outputs import Window
from firmware_bridge.samples import Outputs, Sample
from firmware_bridge.valves import ARMED, ValveDriver, open_driver

_EXPIRY_SLACK_S = 0.05
_LATCHING_PULSE_S = 0.08
_PX4_AUX_ADVICE = (
    "PX4 reports AUX outputs only over USB. Add `mavlink stream -d DEVICE -s SERVO_OUTPUT_RAW_1 -r 50` to "
    "etc/extras.txt on its card, with this link's device from `mavlink status`, or move the valves to MAIN outputs."
)


def check_driver(conversation: Conversation) -> Check:
    """Send closes only, and see them obeyed."""
    driver = open_driver(conversation.autopilot)
    reason = wait_until_ready(conversation, driver, despite_veto=True)
    if reason not in (None, driver.veto):
        return failure("valve driver", reason or "")
    setup = conversation.autopilot.setup
    found = "the script runs and was made for this rig" if setup.kind.scripted else f"{setup.driver} is obeyed"
    return Check("valve driver", True, found)


def check_closed(conversation: Conversation) -> Check:
    setup = conversation.autopilot.setup
    outputs = setup.outputs
    conversation.latest.pop(Outputs, None)
    conversation.wait(1.5, lambda: Outputs in conversation.latest)
    sample = conversation.latest.get(Outputs)
    if not isinstance(sample, Outputs):
        on_aux = setup.firmware == "px4" and any(output.number > 16 for output in outputs)
        fix = _PX4_AUX_ADVICE if on_aux else "Check that it has them all."
        return Check("outputs", False, "The autopilot does not report the outputs.", fix)
    opened = [
        f"output {output.number} is at {pwm_us} us"
        for output, pwm_us, is_open in zip(outputs, sample.pwm_us, sample.open, strict=True)
        if is_open
    ]
    fix = "Stop whatever else drives them (a script, a mission item, an RC switch), then restart the autopilot."
    return verdict("outputs", not opened, ", ".join(opened) or f"all {len(outputs)} are closed", fix)


def check_expiry(conversation: Conversation) -> list[Check]:
    """Open each output in turn with one command, fall silent as a dead companion would, and see it close.

    An output that latches has no lease to watch, so it is closed by a command.
    """
    autopilot = conversation.autopilot
    setup = autopilot.setup
    if autopilot.status.armed:
        return [failure("expiry", ARMED)]
    driver = open_driver(autopilot, ground_test=True)
    checks: list[Check] = []
    for index, output in enumerate(setup.outputs):
        if reason := wait_until_ready(conversation, driver):
            return [*checks, failure("expiry", reason)]
        open_s = _watch_one_opening(conversation, driver, index)
        name = f"output {output.number}"
        if open_s is None:
            checks.append(Check(name, False, "It never opened.", "Release the emergency stop and the safety switch."))
            continue
        ended = f"under one lease of {setup.lease_s * 1000:.0f} ms"
        if setup.kind.latching:
            ended = "and closed on command; the autopilot cannot see the valve driver's own timer"
        in_time = open_s <= setup.lease_s + _EXPIRY_SLACK_S + setup.shortest_seen_s(index)
        fix = "Do not fly. Load the rig's parameter file and script again, and remove other scripts that drive it."
        checks.append(verdict(name, in_time, f"seen open for {open_s * 1000:.0f} ms {ended}", fix))
    return checks


def wait_until_ready(conversation: Conversation, driver: ValveDriver, *, despite_veto: bool = False) -> str | None:
    """Keep all closed until the driver is ready. Return why it is not, if it never is."""
    closed = [None] * len(conversation.autopilot.setup.outputs)

    def ready() -> bool:
        return driver.reason_not_ready(conversation.now_s) in (None, driver.veto if despite_veto else None)

    conversation.wait(0.05, each_tick=lambda now_s: driver.command(closed, now_s))
    conversation.wait(3.0, ready, lambda now_s: driver.command(closed, now_s))
    return driver.reason_not_ready(conversation.now_s)


def _watch_one_opening(conversation: Conversation, driver: ValveDriver, index: int) -> float | None:
    setup = conversation.autopilot.setup
    seen_open_s: list[float] = []

    def watch(sample: Sample) -> None:
        if isinstance(sample, Outputs) and sample.open[index]:
            seen_open_s.append(sample.time_s)

    start_s = conversation.now_s
    window = Window(start_s, start_s + (_LATCHING_PULSE_S if setup.kind.latching else 60))
    command = partial(driver.command, [window if each == index else None for each in range(len(setup.outputs))])
    conversation.on_sample = watch
    try:
        command(start_s)
        conversation.wait(setup.lease_s + 0.4, each_tick=command if setup.kind.latching else None)
    finally:
        conversation.on_sample = None
        driver.close_all(conversation.now_s)
    return seen_open_s[-1] - seen_open_s[0] if seen_open_s else None
