"""The gust across the track, from a roll that also holds the autopilot's own rocking.

How an airframe rocks is not known beforehand. So small Kalman filters run side by side, one for each period of rocking
and a few for a roll that is merely rough, and the one that has lately foretold the roll best is believed.
"""

import math

import numpy as np
from numpy.typing import NDArray

STEP_S = 0.1
GUST_RAD_S, GUST_DAMPING = 1.4, 0.7
ROCKING_HZ = np.geomspace(0.3, 1.5, 36)  # slower rocking cannot be told from gusts
ROCKING, ROCKING_LASTS_S = 0.025, 15.0  # this and the next are standard deviations of the lean
ROUGHNESS = (0.005, 0.015, 0.04)
MEMORY_S = 30.0
AHEAD_S = 0.1  # from a reading until the spray that it steers leaves the nozzle


class CrossGust:
    """States: the gust's lean and its rate, and the rocking as a turning pointer."""

    def __init__(self) -> None:
        rocks = np.r_[np.zeros(len(ROUGHNESS)), np.ones(len(ROCKING_HZ))]
        turns_rad = math.tau * STEP_S * np.r_[np.zeros(len(ROUGHNESS)), ROCKING_HZ]
        kept, rate = math.exp(-STEP_S / ROCKING_LASTS_S), GUST_RAD_S * STEP_S
        self._change = np.zeros((len(rocks), 4, 4))
        self._change[:, :2, :2] = (1 - rate**2, rate), (-rate, 1 - 2 * GUST_DAMPING * rate)
        self._change[:, 2, 2] = self._change[:, 3, 3] = kept * np.cos(turns_rad)
        self._change[:, 2, 3], self._change[:, 3, 2] = kept * np.sin(turns_rad), -kept * np.sin(turns_rad)
        self._x, self._p = np.zeros((len(rocks), 4)), rocks[:, None, None] * np.diag([0, 0, 1, 1]) * ROCKING**2
        self._noise = self._p * (1 - kept**2)
        self._errors = np.square(np.r_[ROUGHNESS, np.full(len(ROCKING_HZ), ROUGHNESS[0])])
        self._misfits: NDArray[np.float64] = np.zeros(len(rocks))

    def step(self, lean: float | None, gustiness: float) -> tuple[float, float]:
        """Take the lean that the mean wind does not explain, or None in a manoeuvre, every STEP_S.

        Return the gust's part of it and its standard deviation, which is `gustiness` while nothing is known.
        """
        self._noise[:, 1, 1] = 4 * GUST_DAMPING * GUST_RAD_S * STEP_S * gustiness**2
        x = np.einsum("fij,fj->fi", self._change, self._x)
        p = self._change @ self._p @ self._change.swapaxes(1, 2) + self._noise
        if lean is not None:
            shared, surprise = p[..., 0] + p[..., 2], lean - x[:, 0] - x[:, 2]
            spread = shared[:, 0] + shared[:, 2] + self._errors
            x += shared * (surprise / spread)[:, None]
            p -= shared[:, None] * shared[..., None] / spread[:, None, None]
            self._misfits += np.log(spread) + surprise**2 / spread - self._misfits * STEP_S / MEMORY_S
        self._x, self._p, best = x, p, self._misfits.argmin()
        return float(x[best, 0] + x[best, 1] * GUST_RAD_S * AHEAD_S), math.sqrt(p[best, 0, 0])
