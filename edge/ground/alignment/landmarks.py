"""How far a fix without RTK has wandered since the neighbouring pass, from patches of ground that both passes see."""

import math

import numpy as np
from numpy.typing import NDArray

from edge.ground.alignment.matching import match
from edge.ground.alignment.tracking import SIDE, Reader, resampled
from edge.ground.optics import Lens
from edge.ground.projection import View

WIDEST, LARGEST_SHARE = 0.36, 0.33  # a patch's side, as shares of the height and of the picture's shorter side
COLUMNS, ROWS = np.array([0.3, 0.5, 0.7]), np.full(3, 0.35)  # as shares of the picture
SPACING = 0.2  # of the ground that the picture's shorter side covers
YOUNGEST_S = 2.0  # one from this very pass tells nothing
MATCH_ERROR_M = 0.045  # with the errors of both frames' poses
WANDER_M, WANDER_M_S, WANDER_S = 0.025, 0.06, 30.0  # a random walk in a second; a steady rate, and how long it lasts
JUMP_SIGMAS = 4.0
MOST_ERROR_M = 0.1  # beyond this no pass is near enough to be matched, and so none to be crossed
MOST_LANDMARKS = 4000  # 9 MB, and at least a kilometre of passes


class Drift:
    """A Kalman filter for the drift and its rate, since one match is as noisy as a second of wander."""

    def __init__(self) -> None:
        self.now = self.rate = 0j
        self._p, self._time_s = np.diag([0.0, WANDER_M_S**2]), math.inf

    @property
    def error_m(self) -> float:
        """Between two passes, each with an error like this one's."""
        return min(math.sqrt(2 * self._p[0, 0]), MOST_ERROR_M)

    def advance(self, time_s: float) -> None:
        seconds, self._time_s = max(time_s - self._time_s, 0.0), time_s
        kept = math.exp(-seconds / WANDER_S)
        change = np.array([[1.0, WANDER_S * (1 - kept)], [0.0, kept]])
        self.now, self.rate = (change @ (self.now, self.rate)).tolist()
        self._p = change @ self._p @ change.T + np.diag([WANDER_M**2 * seconds, WANDER_M_S**2 * (1 - kept**2)])

    def correct(self, by: complex) -> None:
        if abs(by) ** 2 > JUMP_SIGMAS**2 * (self._p[0, 0] + MATCH_ERROR_M**2):
            self._p[0, 0] += abs(by) ** 2
        gain = self._p[0] / (self._p[0, 0] + MATCH_ERROR_M**2)
        self.now, self.rate = ((self.now, self.rate) + gain * by).tolist()
        self._p = self._p - np.outer(gain, self._p[0])


class Landmarks:
    """Adding `drift` to a place that the receiver gives now yields the place that it gave for that ground before."""

    def __init__(self, lens: Lens, height_m: float) -> None:
        self.drift = Drift()
        shorter_m = height_m * min(lens.width_px, lens.height_px) / lens.focal_px
        self._step, self._spacing_m = 1j * min(WIDEST * height_m, LARGEST_SHARE * shorter_m) / SIDE, SPACING * shorter_m
        self._patches: dict[complex, tuple[float, NDArray[np.uint8]]] = {}  # by place: when it was seen, and how

    def step(self, view: View, read: Reader) -> None:
        now_s, known = view.pose.time_s, self._patches
        self.drift.advance(now_s)
        near = view.to_ground(COLUMNS * view.lens.width_px, ROWS * view.lens.height_px) + self.drift.now
        places = np.unique((near[np.isfinite(near)] / self._spacing_m).round() * self._spacing_m)
        places = places[[place not in known or now_s - known[place][0] > YOUNGEST_S for place in places]]
        shown, greys = resampled(view, places - self.drift.now, self._step, read)
        seen = dict(zip(places[shown].tolist(), greys, strict=True))
        if old := [place for place in seen if place in known]:
            shifts, _, sure = match(
                np.array([known[place][1] for place in old]), np.array([seen[place] for place in old])
            )
            if sure.any():
                moved = self._step * complex(np.median(shifts[sure].imag), np.median(shifts[sure].real))
                before = self.drift.now
                self.drift.correct(-moved)
                if abs(self.drift.now - before) > 2 * abs(self._step):
                    return  # new patches lay where the old drift put them, so they wait for the next frame
        known.update((place, (now_s, grey)) for place, grey in seen.items() if place not in old)
        while len(known) > MOST_LANDMARKS:
            del known[next(iter(known))]
