"""One valve's next opening, kept steady while the plan under it is redrawn fifty times a second."""

from collections.abc import Sequence
from typing import NamedTuple

from edge.spray.spans import Run

FIRM_S = 0.02  # a command needs about this long to reach the autopilot, so nearer edges can no longer move


class Burst(NamedTuple):
    open_s: float
    close_s: float
    due_s: float  # when the plan wanted it open; earlier than `open_s` if the weed was found late


def next_burst(burst: Burst | None, closed_s: float, runs: Sequence[Run], now_s: float, pulse_s: float) -> Burst | None:
    """Return the valve's present or coming burst. `burst` is the last answer, unless it is over.

    A valve stays open, and stays closed, for at least `pulse_s`; only ground that turns out barred cuts that short.
    """
    firm_s = now_s + FIRM_S
    if burst is not None and burst.open_s <= firm_s:
        if burst.close_s <= firm_s:
            return burst
        # Pose noise shifts a run by a few milliseconds from one tick to the next.
        run = next((run for run in runs if run.open_s <= firm_s + FIRM_S and run.close_s > now_s), None)
        close_s = now_s if run is None else min(max(run.close_s, burst.open_s + pulse_s), run.limit_s)
        return burst._replace(close_s=close_s)
    for run in runs:
        due_s = max(run.open_s, closed_s + pulse_s)
        open_s = max(due_s, firm_s if burst is None else now_s + FIRM_S / 2)
        close_s = max(run.close_s, open_s + pulse_s)
        if run.close_s > open_s and close_s <= run.limit_s + 1e-9:
            return Burst(open_s, close_s, due_s)
    return None
