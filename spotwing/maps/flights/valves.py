"""When each valve was open, going by the autopilot's own reports, and when nothing says whether it was."""

from typing import NamedTuple

import numpy as np

from edge.ground.cell_set import Intervals
from spotwing.maps.flights.ticks import Ticks, milliseconds

REPORT_SPAN_S = 0.06  # the longest that one report of the outputs speaks for, before and after itself


class ValveTimes(NamedTuple):
    """One section's, in milliseconds."""

    commanded: Intervals
    confirmed: Intervals
    unconfirmed: Intervals  # commanded while no report came
    refused: Intervals  # whole bursts through which the output was reported closed


def valve_times(ticks: Ticks, sections: int) -> list[ValveTimes]:
    """An output changed half-way between two reports that differ. Nothing is assumed of a gap in the reports."""
    times_s, bits = ticks.reports[np.argsort(ticks.reports[:, 0], kind="stable")].T
    halves_s = np.minimum(np.diff(times_s, prepend=-np.inf, append=np.inf) / 2, REPORT_SPAN_S)
    middles_s = np.r_[-np.inf, (times_s[1:] + times_s[:-1]) / 2, np.inf]
    # Neighbours must meet in the very same number, or rounding would leave slivers between them.
    from_s = np.where(halves_s[:-1] < REPORT_SPAN_S, middles_s[: len(times_s)], times_s - REPORT_SPAN_S)
    to_s = np.where(halves_s[1:] < REPORT_SPAN_S, middles_s[1 : len(times_s) + 1], times_s + REPORT_SPAN_S)
    reported, valves = milliseconds(from_s, to_s), []
    for section in range(sections):
        is_open = bits.astype(np.int64) >> section & 1 == 1
        commanded = milliseconds(*ticks.commands[ticks.commands[:, 0] == section, 1:].T)
        confirmed = milliseconds(from_s[is_open], to_s[is_open])
        shut = np.ones(len(commanded.starts), np.bool_)
        shut[commanded.run_of((commanded & confirmed).starts)] = False
        refused = Intervals(commanded.starts[shut], commanded.ends[shut]) & reported
        valves.append(ValveTimes(commanded, confirmed, commanded - reported, refused))
    return valves
