"""Valve drivers: the ways to make an autopilot's outputs follow planned windows."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # both read this folder's table of drivers
    from firmware_bridge.autopilot import Autopilot
    from firmware_bridge.outputs import Window

ARMED = "The vehicle is armed. Disarm it: valves are tested and primed only on the ground."
DISARMED = "The vehicle is disarmed, so the valves stay closed. Arm it."
SILENT = "The autopilot has gone silent. Check the link."


class ValveDriver(Protocol):
    lookahead_s: float  # how far ahead a window is worth giving
    messages: int
    veto: str | None  # what in the vehicle's state keeps the valves closed, although the far end obeys

    def command(self, windows: Sequence["Window | None"], now_s: float) -> None:
        """Give each output its current or next window. Call it on every tick, also while all are closed."""

    def close_all(self, now_s: float) -> None:
        """Close everything with a message sent now."""

    def reason_not_ready(self, now_s: float) -> str | None:
        """Return why the far end cannot be trusted to obey, or its veto, or None if a valve would open now."""


def open_driver(autopilot: "Autopilot", *, ground_test: bool = False) -> ValveDriver:
    """Return the driver that the setup names. A `ground_test` driver is for a disarmed vehicle, and only for one."""
    return resolve_name(f"{__name__}.{autopilot.setup.kind.implementation}")(autopilot, ground_test)
