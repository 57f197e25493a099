"""How far a fix without RTK has wandered since the neighbouring pass, from patches of ground that both passes see."""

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
GAIN = 0.8
MOST_LANDMARKS = 4000  # 9 MB, and at least a kilometre of passes


class Landmarks:
    """Adding `drift` to a place that the receiver gives now yields the place that it gave for that ground before."""

    def __init__(self, lens: Lens, height_m: float) -> None:
        self.drift = 0j
        shorter_m = height_m * min(lens.width_px, lens.height_px) / lens.focal_px
        self._step, self._spacing_m = 1j * min(WIDEST * height_m, LARGEST_SHARE * shorter_m) / SIDE, SPACING * shorter_m
        self._patches: dict[complex, tuple[float, NDArray[np.uint8]]] = {}  # by place: when it was seen, and how

    def step(self, view: View, read: Reader) -> None:
        now_s, known = view.pose.time_s, self._patches
        near = view.to_ground(COLUMNS * view.lens.width_px, ROWS * view.lens.height_px) + self.drift
        places = np.unique((near[np.isfinite(near)] / self._spacing_m).round() * self._spacing_m)
        places = places[[place not in known or now_s - known[place][0] > YOUNGEST_S for place in places]]
        shown, greys = resampled(view, places - self.drift, self._step, read)
        seen = dict(zip(places[shown].tolist(), greys, strict=True))
        if old := [place for place in seen if place in known]:
            shifts, _, sure = match(
                np.array([known[place][1] for place in old]), np.array([seen[place] for place in old])
            )
            if sure.any():
                moved = self._step * complex(np.median(shifts[sure].imag), np.median(shifts[sure].real))
                self.drift -= GAIN * moved
                if abs(moved) > 2 * abs(self._step):
                    return  # new patches lay where the old drift put them, so they wait for the next frame
        known.update((place, (now_s, grey)) for place, grey in seen.items() if place not in old)
        while len(known) > MOST_LANDMARKS:
            del known[next(iter(known))]
