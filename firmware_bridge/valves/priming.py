"""Holds outputs open on the ground, to prime or flush the lines."""

from collections.abc import Collection

from firmware_bridge.checks import check_link, check_parameters
from firmware_bridge.checks.valves import wait_until_ready
from firmware_bridge.errors import LinkError
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.streams import REPORT_HZ
from firmware_bridge.outputs import Window
from firmware_bridge.samples import Outputs, Sample
from firmware_bridge.valves import ARMED, SILENT, open_driver

_HEARTBEAT_AGE_S = 0.5
_CLOSING_S = 0.2


def prime(conversation: Conversation, numbers: Collection[int], seconds: float) -> dict[int, float]:
    """Open some outputs under leases while the vehicle is disarmed. Return how long each was reported open."""
    autopilot = conversation.autopilot
    outputs = autopilot.setup.outputs
    link = check_link(conversation)
    for check in check_parameters(conversation) if link.passed else [link]:
        if not check.passed:
            raise LinkError(f"{check.found} {check.fix}")
    driver = open_driver(autopilot, ground_test=True)

    def reason_to_stop() -> str | None:
        if autopilot.status.armed:
            return ARMED
        if conversation.now_s - autopilot.status.heartbeat_s > _HEARTBEAT_AGE_S:
            return SILENT
        return driver.reason_not_ready(conversation.now_s)

    if reason := wait_until_ready(conversation, driver) or reason_to_stop():
        raise LinkError(reason)
    open_s, last_s = dict.fromkeys(numbers, 0.0), None

    def count(sample: Sample) -> None:
        nonlocal last_s
        if isinstance(sample, Outputs):
            for output, is_open in zip(outputs, sample.open, strict=True):
                if is_open and output.number in open_s:
                    open_s[output.number] += 1 / REPORT_HZ if last_s is None else sample.time_s - last_s
            last_s = sample.time_s

    window = Window(conversation.now_s + driver.lookahead_s, conversation.now_s + driver.lookahead_s + seconds)
    windows = [window if output.number in numbers else None for output in outputs]
    conversation.on_sample = count
    try:
        conversation.wait(driver.lookahead_s + seconds, reason_to_stop, lambda now_s: driver.command(windows, now_s))
        reason = reason_to_stop()
    finally:
        driver.close_all(conversation.now_s)
    conversation.wait(_CLOSING_S, each_tick=lambda now_s: driver.command([None] * len(outputs), now_s))
    conversation.on_sample = None
    if reason:
        raise LinkError(f"Stopped early. {reason}")
    return open_s
