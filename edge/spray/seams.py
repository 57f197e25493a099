"""Whether a section may open on or beside treated ground.

Passes never lie exactly a boom apart, and a section opens whole or not at all. So at a seam, each opening is weighed:
the weeds that it would reach against the strip that it would dose twice.
"""

import numpy as np
from numpy.typing import NDArray

from edge.ground.pose import Floats
from edge.ground.weed_map import Flags
from edge.spray.dose import Crossings

MOST_OVERLAP_M, MOST_OVERLAP_SHARE = 0.24, 0.48  # of a section, that may cross treated ground for any weed
SIGMAS = 1.5  # of the aim, by which treated ground is taken to lie nearer
NOISE_M = 0.02  # so little overlap is only the poses' noise


class Seams:
    """`strips_m` is (sections, 2). For each section, `barring` has the products that bar it and `needs` its flag."""

    def __init__(self, lanes_m: Floats, strips_m: Floats, barring: Flags, needs: Flags, worth: float) -> None:
        self._lanes_m, self._strips_m, self._barring, self._needs = lanes_m, strips_m, barring, needs
        self._worth, self._most_m = worth, np.minimum(MOST_OVERLAP_M, MOST_OVERLAP_SHARE * np.diff(strips_m)[:, 0])
        between_m = np.r_[lanes_m[0], (lanes_m[1:] + lanes_m[:-1]) / 2, lanes_m[-1]]
        self._widths_m = np.diff(between_m[:, None].clip(*strips_m.T), axis=0)  # (lanes, sections)

    def bars(
        self, crossings: Crossings, flags: Flags, doubt_m: float, steps: int
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return (times, sections) twice: where the ground is treated, and where a seam is not worth crossing.

        `flags` is (times, lanes), and weeds count over `steps` of them. `doubt_m` is the aim's error across.
        """
        from_m, to_m, products = crossings.from_m[..., None], crossings.to_m[..., None], crossings.products[:, None]
        depths_m = np.minimum(to_m - self._strips_m[:, 0], self._strips_m[:, 1] - from_m)
        depths_m = depths_m.max(axis=1, where=products & self._barring != 0, initial=-np.inf)
        treated, twice_m = depths_m > self._most_m, np.maximum(depths_m + SIGMAS * doubt_m - NOISE_M, 0.0)
        if (beside := ~treated & (twice_m > 0)).any():
            had = np.bitwise_or.reduce(((from_m <= self._lanes_m) & (self._lanes_m <= to_m)) * products, axis=1)
            fresh = (flags[..., None] & self._needs != 0) & (had[..., None] & self._barring == 0)
            beside &= _running_mean((fresh * self._widths_m).sum(axis=1), steps) < self._worth * twice_m
        return treated, beside


def _running_mean(values: Floats, steps: int) -> Floats:
    totals = np.pad(values, ((steps // 2 + 1, steps), (0, 0))).cumsum(axis=0)
    return (totals[steps:] - totals[:-steps])[: len(values)] / steps
