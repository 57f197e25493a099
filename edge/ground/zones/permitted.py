"""Where spray may land: inside the field, and outside every no-spray zone."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from edge.ground.pose import Points


class Zones:
    """Shapes are in metres, x east and y north, with their buffers applied. With no field, all ground is inside."""

    def __init__(self, field: BaseGeometry | None = None, no_spray: BaseGeometry | None = None) -> None:
        self.field, self.no_spray = field, no_spray
        self._edges = [shape.boundary for shape in (field, no_spray) if shape is not None and not shape.is_empty]
        shapely.prepare([field, no_spray])
        self._centre, self._clear_m = 0j, -1.0

    @classmethod
    def around(
        cls, fields: Sequence[BaseGeometry], no_spray: Sequence[BaseGeometry], buffer_m: float, error_m: float
    ) -> "Zones":
        """Shrink the fields and grow the zones by the worst position error allowed, and the zones by their buffer."""
        return cls(
            shapely.union_all(fields).buffer(-error_m) if fields else None,
            shapely.union_all(no_spray).buffer(buffer_m + error_m) if no_spray else None,
        )

    def in_field(self, points: Points) -> NDArray[np.bool_]:
        if self.field is None:
            return np.ones(points.shape, np.bool_)
        return shapely.contains_xy(self.field, points.imag, points.real)

    def permits(self, points: Points) -> NDArray[np.bool_]:
        inside = self.in_field(points)
        if self.no_spray is None:
            return inside
        return inside & ~shapely.intersects_xy(self.no_spray, points.imag, points.real)

    def clear_within(self, centre: complex, radius_m: float) -> bool:
        """Return whether a whole disc is permitted. Far from any edge this costs one subtraction."""
        if abs(centre - self._centre) + radius_m > self._clear_m:
            point = shapely.Point(centre.imag, centre.real)
            nearest_m = min((edge.distance(point) for edge in self._edges), default=np.inf)
            self._centre, self._clear_m = centre, nearest_m if self.permits(np.array([centre]))[0] else -1.0
        return abs(centre - self._centre) + radius_m <= self._clear_m
