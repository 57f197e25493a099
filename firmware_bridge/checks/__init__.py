"""The autopilot's half of the preflight."""

from firmware_bridge.checks.link import check_link, check_traffic
from firmware_bridge.checks.result import Check, failure, verdict
from firmware_bridge.checks.settings import check_heading, check_parameters, check_switch_channel
from firmware_bridge.checks.valves import check_closed, check_driver, check_expiry
from firmware_bridge.link.conversation import Conversation

__all__ = [
    "Check", "check_autopilot", "check_expiry", "check_heading", "check_link", "check_parameters",
    "check_switch_channel", "failure", "verdict",
]  # fmt: skip


def check_autopilot(conversation: Conversation) -> list[Check]:
    """Check the link and, if it works, all that depends on it."""
    link = check_link(conversation)
    if not link.passed:
        return [link]
    parameters = check_parameters(conversation)
    # A close sent to a misconfigured output could move something else.
    driver = [check_driver(conversation), check_closed(conversation)] if parameters[0].passed else []
    return [link, *parameters, *driver, *check_traffic(conversation)]
