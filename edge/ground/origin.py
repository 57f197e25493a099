"""Latitude and longitude to metres from a nearby origin, and back."""

from typing import Any, NamedTuple

import numpy as np
import pymap3d
import shapely
from shapely.geometry.base import BaseGeometry


class Origin(NamedTuple):
    """The point at which a flat map touches WGS 84. Methods take numbers or arrays."""

    latitude_deg: float
    longitude_deg: float

    def to_metres(self, latitude_deg: Any, longitude_deg: Any) -> tuple[Any, Any]:
        """Return north and east."""
        east, north, _ = pymap3d.geodetic2enu(latitude_deg, longitude_deg, 0.0, *self, 0.0)
        return north, east

    def to_degrees(self, north_m: Any, east_m: Any) -> tuple[Any, Any]:
        """Return latitude and longitude."""
        latitude, longitude, _ = pymap3d.enu2geodetic(east_m, north_m, 0.0 * north_m, *self, 0.0)
        return latitude, longitude

    def shape_in_metres(self, shape: BaseGeometry) -> BaseGeometry:
        """Turn x = longitude, y = latitude into x = east, y = north."""
        return shapely.transform(shape, lambda xy: np.column_stack(self.to_metres(xy[:, 1], xy[:, 0])[::-1]))

    def shape_in_degrees(self, shape: BaseGeometry) -> BaseGeometry:
        """Turn x = east, y = north into x = longitude, y = latitude."""
        return shapely.transform(shape, lambda xy: np.column_stack(self.to_degrees(xy[:, 1], xy[:, 0])[::-1]))
