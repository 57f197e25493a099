"""One valve's next opening, kept steady while the plan under it is redrawn fifty times a second."""

from typing import NamedTuple

from edge.spray.spans import Course

FIRM_S = 0.02  # a command needs about this long to reach the autopilot, so nearer edges can no longer move


class Burst(NamedTuple):
    open_s: float
    close_s: float
    sure_s: float  # by when it has opened, even if its command was slow; its length counts from this


def next_burst(burst: Burst | None, closed_s: float, course: Course, now_s: float, pulse_s: float) -> Burst | None:
    """Return the valve's present or coming burst. `burst` is the last answer, unless it is over.

    A valve stays open, and stays closed, for at least `pulse_s`; only ground that turns out barred cuts that short.
    """
    firm_s = now_s + FIRM_S
    if burst is not None and burst.open_s <= firm_s:
        if burst.close_s <= firm_s:
            # It can no longer end sooner, but it may go on: if that news comes late, the gap is too short to matter.
            ends_s = (end for start, end in course.runs if start - pulse_s <= burst.close_s < end - FIRM_S)
            close_s = min(max(next(ends_s, burst.close_s), burst.sure_s + pulse_s), course.free_until(burst.close_s))
            return burst._replace(close_s=max(close_s, burst.close_s))
        # Pose noise shifts runs from tick to tick, and a weed at a section's very edge comes and goes. A burst that
        # has begun follows its run while there is one, and otherwise ends as it was going to.
        ends_s = (end for start, end in course.runs if start <= firm_s + FIRM_S and end > firm_s - FIRM_S / 2)
        close_s = max(next(ends_s, burst.close_s), burst.sure_s + pulse_s)
        free_s = max(course.free_until(firm_s), course.free_until(firm_s + FIRM_S / 2))
        return burst._replace(close_s=max(min(close_s, free_s), firm_s - FIRM_S / 2))
    for start, end in course.runs:
        open_s = max(start, closed_s + pulse_s, firm_s if burst is None else now_s + FIRM_S / 2)
        close_s, free_s = max(end, open_s + pulse_s), course.free_until(open_s)
        if end > open_s and close_s <= free_s + 1e-9:
            # A slow link cuts the start of a burst on short notice, and the valve ignores what is then too short.
            spare_s = (
                FIRM_S / 2
                if open_s <= firm_s and (burst is None or burst.close_s - burst.sure_s > pulse_s + 1e-3)
                else 0.0
            )
            # A weed that was found late gets all the start that a quick link can give it.
            soonest_s = open_s if burst else max(start, closed_s + pulse_s, now_s + FIRM_S / 4)
            return Burst(soonest_s, max(close_s, min(open_s + pulse_s + spare_s, free_s)), open_s)
    return None
