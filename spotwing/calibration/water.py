"""The valve's delay and the spray's carry, from where water landed.

Marks on the ground show only the sum of the two. The valve's own part comes from a slow-motion video.
"""

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.errors import InputError
from edge.log.reader import FlightLog

NUMBER = r"\s*([+-]?(?:\d+[.,]?\d*|[.,]\d+))\s*"
FARTHEST_M = 5.0


class Pass(NamedTuple):
    speed_m_s: float
    beyond_m: float  # from the target to the middle of the wet patch, along the way the vehicle went


class WaterFit(NamedTuple):
    delay_ms: float
    carry_s: float
    wind_m: float  # how far it moved the spray along the first direction
    scatter_m: float | None  # None if there are too few passes to tell


def parse_pass(text: str) -> Pass:
    match = re.fullmatch(f"{NUMBER}:{NUMBER}", text.replace("−", "-"))
    speed_m_s, beyond_m = (float(part.replace(",", ".")) for part in match.groups()) if match else (math.nan, 0.0)
    if not (0.1 <= speed_m_s <= 30 and abs(beyond_m) <= FARTHEST_M):
        raise InputError(f"{text}: not a pass. Write the speed in m/s and the miss in metres, as in 3:0.15 or 3:-0.1.")
    return Pass(speed_m_s, beyond_m)


def fit_water(log: FlightLog, there: Sequence[Pass], back: Sequence[Pass], valve_ms: Sequence[float]) -> WaterFit:
    """Correct the values that flew, not the rig file's, so that giving the same test twice changes nothing more."""
    if not log.header.wet:
        raise InputError(f"{log.folder}: a dry run. Name the flight that sprayed the water.")
    if not there or not back:
        raise InputError("--there and --back: give at least one pass each way, or the wind would pass for carry.")
    flown_ms, flown_s = log.header.rig["valves"]["delay_ms"], log.header.rig["boom"]["carry_s"]
    speeds_m_s, beyond_m = np.array([*there, *back]).T
    design = np.column_stack([speeds_m_s, [1.0] * len(there) + [-1.0] * len(back)])
    (late_s, wind_m), squares, _, _ = np.linalg.lstsq(design, beyond_m, rcond=None)
    lead_s = flown_ms / 1000 + flown_s + late_s
    delay_ms = statistics.median(valve_ms) if valve_ms else min(flown_ms, 1000 * lead_s)
    if not 0 <= delay_ms <= 1000 * lead_s + 1e-6:
        raise InputError(
            "These passes would have the spray land before the valve opens. Check that a patch short of its target "
            "is negative, check boom.forward_m, and run `spotwing calibrate mount` first."
        )
    scatter_m = math.sqrt(squares[0] / (len(design) - 2)) if len(design) > 2 else None
    return WaterFit(round(float(delay_ms), 1), abs(round(float(lead_s - delay_ms / 1000), 3)), float(wind_m), scatter_m)
