"""A map in metres whose rows and columns follow latitude and longitude, as sprayers' terminals need theirs to."""

import functools
import math
from typing import Any

import pymap3d.rcurve

from edge.ground.origin import Origin


class LocalFrame(Origin):
    """North is true everywhere. Distances east are off by about 0.015% for each kilometre north or south."""

    __slots__ = ()

    @property
    def metres_per_degree(self) -> tuple[float, float]:
        """Of latitude and of longitude."""
        return _metres_per_degree(self.latitude_deg)

    def to_metres(self, latitude_deg: Any, longitude_deg: Any) -> tuple[Any, Any]:
        north, east = self.metres_per_degree
        return (latitude_deg - self.latitude_deg) * north, (
            (longitude_deg - self.longitude_deg + 180) % 360 - 180
        ) * east

    def to_degrees(self, north_m: Any, east_m: Any) -> tuple[Any, Any]:
        north, east = self.metres_per_degree
        return self.latitude_deg + north_m / north, self.longitude_deg + east_m / east

    def shift_from(self, origin: Origin, near: complex) -> complex:
        """Return what to add to a flight's points around `near` to put them on this chart."""
        return complex(*self.to_metres(*origin.to_degrees(near.real, near.imag))) - near


@functools.lru_cache(maxsize=8)
def _metres_per_degree(latitude_deg: float) -> tuple[float, float]:
    return math.radians(pymap3d.rcurve.meridian(latitude_deg)), math.radians(pymap3d.rcurve.parallel(latitude_deg))
