"""How rough the world is. The values are chosen, not measured, and the flight is told none of them."""

import cmath
import math
import random
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.errors import InputError
from edge.rig.schema import Rig

DRAG_PER_M_S = 0.041
WAVES = 24


class WorldConditions(NamedTuple):
    mount_error_deg: float = 0.0  # about each axis
    focal_error_share: float = 0.0
    stamp_late_ms: float = 0.0
    slope: float = 0.0
    canopy_m: float = 0.0  # the most that the rangefinder reads short
    spike_share: float = 0.0  # of its readings
    wind_m_s: float = 0.0
    gust_m_s: float = 0.0  # this and the next three are standard deviations along each axis
    soft_edge_m: float = 0.0
    stray_m: float = 0.0
    fix_error_m: float = 0.0
    drag_per_m_s: tuple[float, float] = (DRAG_PER_M_S, DRAG_PER_M_S)  # the range of tan(tilt) over airspeed
    fix_type: int = 6
    reported_accuracy_m: float | None = None  # None is what is usual for the type of fix

    def true_rig(self, rig: Rig, seed: int) -> Rig:
        """Return the rig with its camera as far off as these conditions say, each way as the seed has it."""
        chance, mount = random.Random(f"camera {seed}"), rig.mount
        angles = {
            name: getattr(mount, name) + chance.choice((-1, 1)) * self.mount_error_deg
            for name in ("roll_deg", "pitch_deg", "yaw_deg")
        }
        lens = replace(rig.lens, focal_px=rig.lens.focal_px * (1 + chance.choice((-1, 1)) * self.focal_error_share))
        camera = replace(rig.camera, delay_ms=rig.camera.delay_ms + self.stamp_late_ms)
        return replace(rig, mount=replace(mount, **angles), lens=lens, camera=camera)

    def mean_wind(self, seed: int) -> complex:
        """Return the air's velocity, as north + 1j * east."""
        return cmath.rect(self.wind_m_s, random.Random(f"wind {seed}").uniform(0, math.tau))

    def gradient(self, seed: int) -> complex:
        """Return the ground's rise for each metre north + 1j * that for each metre east."""
        return cmath.rect(self.slope, random.Random(f"slope {seed}").uniform(0, math.tau))


IDEAL = WorldConditions()
ROUGH = WorldConditions(
    mount_error_deg=2.0,
    focal_error_share=0.02,
    stamp_late_ms=40.0,
    slope=0.05,
    canopy_m=0.5,
    spike_share=0.02,
    wind_m_s=2.0,
    gust_m_s=0.4,
    soft_edge_m=0.04,
    stray_m=0.05,
    drag_per_m_s=(0.03, 0.055),
)
CONDITIONS = {
    "ideal": IDEAL,
    "rough": ROUGH,
    "no-rtk": ROUGH._replace(fix_error_m=1.0, fix_type=3, reported_accuracy_m=0.8),
}


def conditions_named(name: str) -> WorldConditions:
    if name.lower() not in CONDITIONS:
        raise InputError(f"--conditions: {name} is not one of {', '.join(CONDITIONS)}.")
    return CONDITIONS[name.lower()]


class SmoothNoise:
    """Noise with a standard deviation of 1, over times or over places given as complex numbers.

    Values that are `lasts` apart have next to nothing in common, and at half of that their correlation is 1/e.
    """

    def __init__(self, lasts: float, seed: str) -> None:
        chance, spread = random.Random(seed), math.sqrt(8) / lasts
        self._rates = np.array([complex(chance.gauss(0, spread), chance.gauss(0, spread)) for _ in range(WAVES)])
        self._phases = np.array([chance.uniform(0, math.tau) for _ in range(WAVES)])

    def __call__(self, at: Any) -> Any:
        return math.sqrt(2 / WAVES) * np.cos(np.multiply.outer(at, self._rates).real + self._phases).sum(axis=-1)
