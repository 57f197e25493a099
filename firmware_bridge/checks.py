"""The autopilot's half of the preflight. Only `check_expiry` opens a valve."""

from dataclasses import dataclass

from firmware_bridge.errors import LinkError
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.outputs import Window
from firmware_bridge.parameters import required_parameters
from firmware_bridge.samples import Outputs, Sample
from firmware_bridge.valves import ValveDriver, open_driver

_BAUD_RATES = (57600, 115200, 230400, 460800, 921600, 1500000)
_MOST_LOAD = 0.85
_LEAST_RATE = 0.8
_MEASURING_S = 2.0
_WORST_CLOCK_S = 0.02
_EXPIRY_SLACK_S = 0.05
_NEEDED_STREAMS = ("ATTITUDE", "GLOBAL_POSITION_INT", "SERVO_OUTPUT_RAW", "HEARTBEAT", "GPS_RAW_INT")


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    passed: bool
    found: str
    fix: str = ""  # empty when it passed


def verdict(name: str, passed: bool, found: str, fix: str) -> Check:
    return Check(name, passed, found, "" if passed else fix)


def failure(name: str, message: str) -> Check:
    """Split a message into its first sentence, the cause, and the rest, the way out."""
    cause, stop, fix = message.partition(". ")
    return Check(name, False, cause + stop.strip(), fix)


def check_autopilot(conversation: Conversation) -> list[Check]:
    """Check the link and, if it works, all that depends on it."""
    link = check_link(conversation)
    if not link.passed:
        return [link]
    parameters = check_parameters(conversation)
    # A close sent to a misconfigured output could move something else.
    driver = [check_driver(conversation), check_closed(conversation)] if parameters[0].passed else []
    return [link, *parameters, *driver, *check_traffic(conversation)]


def check_link(conversation: Conversation) -> Check:
    autopilot = conversation.autopilot
    try:
        conversation.connect()
    except LinkError as error:
        return failure("link", str(error))
    status, setup = autopilot.status, autopilot.setup
    if (status.firmware, status.vehicle) != (setup.firmware, setup.vehicle):
        return failure("link", status.problem or "")
    return Check("link", True, f"{status.firmware} {status.vehicle}, system {setup.system}, mode {status.mode}")


def check_parameters(conversation: Conversation) -> list[Check]:
    """Return a failed check for each wrong parameter, or one passed check."""
    required = required_parameters(conversation.autopilot.setup)
    values = conversation.read_parameters(parameter.name for parameter in required)
    failures = []
    for parameter in required:
        name, value = parameter.name, values.get(parameter.name)
        if value is None:
            fix = "Check that this board and firmware have it: scripts need more than 1 MB of flash."
            fix = fix if name == "SCR_ENABLE" else "Check that the autopilot has this output, and that it is enabled."
            failures.append(Check("parameters", False, f"The autopilot has no {name}.", fix))
        elif value != parameter.value:
            found = f"{name} is {value:g}, so {parameter.otherwise}."
            fix = f"Set {name} to {parameter.value} and restart the autopilot."
            if name.endswith("_FUNCTION") and value > 0 and not 94 <= value <= 109:
                fix = f"Something else uses this output, maybe a motor. Move the valve or, if it is free: {fix}"
            failures.append(Check("parameters", False, found, fix))
    return failures or [Check("parameters", True, f"all {len(required)} read back as the rig needs")]


def check_driver(conversation: Conversation) -> Check:
    """Send closes only, and see them obeyed."""
    driver = open_driver(conversation.autopilot)
    if reason := wait_until_ready(conversation, driver):
        return failure("valve driver", reason)
    setup = conversation.autopilot.setup
    found = "the script runs and was made for this rig" if setup.kind.scripted else f"{setup.driver} is obeyed"
    return Check("valve driver", True, found)


def check_closed(conversation: Conversation) -> Check:
    conversation.latest.pop(Outputs, None)
    conversation.wait(1.5, lambda: Outputs in conversation.latest)
    sample = conversation.latest.get(Outputs)
    if not isinstance(sample, Outputs):
        return Check("outputs", False, "The autopilot does not report the outputs.", "Check that it has them all.")
    outputs = conversation.autopilot.setup.outputs
    opened = [
        f"output {output.number} is at {pwm_us} us"
        for output, pwm_us, is_open in zip(outputs, sample.pwm_us, sample.open, strict=True)
        if is_open
    ]
    fix = "Stop whatever else drives them (a script, a mission item, an RC switch), then restart the autopilot."
    return verdict("outputs", not opened, ", ".join(opened) or f"all {len(outputs)} are closed", fix)


def check_traffic(conversation: Conversation) -> list[Check]:
    autopilot = conversation.autopilot
    conversation.wait(0.3)
    start_s, start_bytes = conversation.now_s, autopilot.bytes_received
    with conversation.listening(*_NEEDED_STREAMS) as messages:
        conversation.wait(_MEASURING_S)
    elapsed_s = conversation.now_s - start_s
    rates_hz = {name: sum(message.msgname == name for message in messages) / elapsed_s for name in _NEEDED_STREAMS}
    slow = [
        f"{name} comes at {hz:.0f} Hz, not {autopilot.streams.wanted_hz[name]:.0f}"
        for name, hz in rates_hz.items()
        if hz < _LEAST_RATE * autopilot.streams.wanted_hz[name]
    ]
    found = "; ".join(slow) or f"attitude at {rates_hz['ATTITUDE']:.0f} Hz"
    fix = "Raise the baud rate, check the cable, and stop any ground station from setting rates on this link."
    checks = [verdict("rates", not slow, found, fix)]
    if baud := autopilot.transport.baud:
        checks.append(_check_bandwidth(baud, (autopilot.bytes_received - start_bytes) / elapsed_s))
    clock = autopilot.clock
    aligned = clock.offset_s is not None
    found = f"aligned to about {max(clock.doubt_s * 1000, 1):.0f} ms" if aligned else "not aligned"
    fix = "Use a direct, faster link: a radio or a busy router is too slow to time a spray."
    return [*checks, verdict("clock", aligned and clock.doubt_s <= _WORST_CLOCK_S, found, fix)]


def check_expiry(conversation: Conversation) -> list[Check]:
    """Open each output in turn with one command, fall silent as a dead companion would, and see it close."""
    autopilot = conversation.autopilot
    setup = autopilot.setup
    if setup.kind.latching:
        fix = "Test the valve driver's own on-time with the tank empty: PX4 cannot show it."
        return [Check("expiry", False, "PX4 outputs have no lease to watch.", fix)]
    if autopilot.status.armed:
        return [Check("expiry", False, "The vehicle is armed.", "Disarm it: valves are only tested on the ground.")]
    driver = open_driver(autopilot, ground_test=True)
    checks: list[Check] = []
    for index, output in enumerate(setup.outputs):
        if reason := wait_until_ready(conversation, driver):
            return [*checks, failure("expiry", reason)]
        open_s = _watch_one_lease(conversation, driver, index)
        name = f"output {output.number}"
        if open_s is None:
            checks.append(Check(name, False, "It never opened.", "Release the emergency stop and the safety switch."))
        else:
            fix = "Do not fly. Load the rig's .param file and script again, and remove other scripts that drive it."
            found = f"seen open for {open_s * 1000:.0f} ms under one lease of {setup.lease_s * 1000:.0f} ms"
            checks.append(verdict(name, open_s <= setup.lease_s + _EXPIRY_SLACK_S, found, fix))
    return checks


def wait_until_ready(conversation: Conversation, driver: ValveDriver, seconds: float = 3.0) -> str | None:
    """Keep all closed until the driver is ready. Return why it is not, if it never is."""
    closed = [None] * len(conversation.autopilot.setup.outputs)
    conversation.wait(0.05, each_tick=lambda now_s: driver.command(closed, now_s))
    conversation.wait(
        seconds, lambda: not driver.reason_not_ready(conversation.now_s), lambda now_s: driver.command(closed, now_s)
    )
    return driver.reason_not_ready(conversation.now_s)


def _watch_one_lease(conversation: Conversation, driver: ValveDriver, index: int) -> float | None:
    setup = conversation.autopilot.setup
    seen_open_s: list[float] = []

    def watch(sample: Sample) -> None:
        if isinstance(sample, Outputs) and sample.open[index]:
            seen_open_s.append(sample.time_s)

    now_s = conversation.now_s
    conversation.on_sample = watch
    try:
        driver.command([Window(now_s, now_s + 60) if i == index else None for i in range(len(setup.outputs))], now_s)
        conversation.wait(setup.lease_s + 0.4)
    finally:
        conversation.on_sample = None
        driver.close_all(conversation.now_s)
    return seen_open_s[-1] - seen_open_s[0] if seen_open_s else None


def _check_bandwidth(baud: int, bytes_per_s: float) -> Check:
    load = bytes_per_s * 10 / baud
    faster = next((rate for rate in _BAUD_RATES if rate >= 2 * baud and rate > 115200), _BAUD_RATES[-1])
    fix = f"Raise the baud rate to {faster} or more, in the rig's link and in the port's SERIALn_BAUD."
    return verdict("bandwidth", load <= _MOST_LOAD, f"telemetry fills {load:.0%} of {baud} baud", fix)
