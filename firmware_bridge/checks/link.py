"""Checks of the link: who answers, the rates, the bandwidth and the clock."""

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.checks.result import Check, failure, verdict
from firmware_bridge.errors import LinkError
from firmware_bridge.link.conversation import Conversation

_BAUD_RATES = (57600, 115200, 230400, 460800, 921600, 1500000)
_MOST_LOAD = 0.85
_LEAST_RATE = 0.8
_MEASURING_S = 2.0
_WORST_CLOCK_S = 0.02
_LOST_S = 0.5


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


def check_traffic(conversation: Conversation) -> list[Check]:
    autopilot = conversation.autopilot
    conversation.wait(0.3)
    needed_hz = _needed_rates_hz(autopilot)
    start_s, start_bytes = conversation.now_s, autopilot.bytes_received
    with conversation.listening(*needed_hz) as messages:
        lost = conversation.wait(_MEASURING_S, lambda: conversation.now_s - autopilot.status.heard_s > _LOST_S)
    if lost and autopilot.status.problem:
        return [failure("rates", autopilot.status.problem)]
    elapsed_s = conversation.now_s - start_s
    rates_hz = {name: sum(message.msgname == name for message in messages) / elapsed_s for name in needed_hz}
    slow = [
        f"{name} comes at {hz:.0f} Hz, not {needed_hz[name]:.0f}"
        for name, hz in rates_hz.items()
        if hz < _LEAST_RATE * needed_hz[name]
    ]
    found = f"{'; '.join(slow)}." if slow else f"attitude at {rates_hz['ATTITUDE']:.0f} Hz"
    checks = [verdict("rates", not slow, found, autopilot.streams.advice)]
    if baud := autopilot.transport.baud:
        checks.append(_check_bandwidth(baud, (autopilot.bytes_received - start_bytes) / elapsed_s))
    clock = autopilot.clock
    aligned = clock.offset_s is not None
    found = f"aligned to about {max(clock.doubt_s * 1000, 1):.0f} ms" if aligned else "not aligned"
    fix = "Use a direct, faster link: a radio or a busy router is too slow to time a spray."
    return [*checks, verdict("clock", aligned and clock.doubt_s <= _WORST_CLOCK_S, found, fix)]


def _needed_rates_hz(autopilot: Autopilot) -> dict[str, float]:
    names = ["ATTITUDE", "SERVO_OUTPUT_RAW", "HEARTBEAT"]
    if autopilot.setup.firmware != "px4" or autopilot.status.estimator_ok:  # until then PX4 sends neither
        names += ["GLOBAL_POSITION_INT", "GPS_RAW_INT"]
    polled_hz = 1 / autopilot.heartbeat_poll_s / 3  # a poll waits for a tick
    return {name: autopilot.streams.expected_hz.get(name, polled_hz) for name in names}


def _check_bandwidth(baud: int, bytes_per_s: float) -> Check:
    load = bytes_per_s * 10 / baud
    faster = next((rate for rate in _BAUD_RATES if rate >= 2 * baud and rate > 115200), _BAUD_RATES[-1])
    fix = f"Raise the baud rate to {faster} or more, in the rig's link and on the autopilot's port."
    return verdict("bandwidth", load <= _MOST_LOAD, f"telemetry fills {load:.0%} of {baud} baud", fix)
