"""Where spray may land: inside the field, and outside every no-spray zone."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from edge.ground.pose import Floats, Points

FARTHEST_M = 1e9  # stands for no edge at all
LATTICE_M = 0.25  # distances to the edges are measured this far apart, and interpolated
PIECE_POINTS = 8
CORNERS = np.array([0, 1j, 1, 1 + 1j])


class Zones:
    """Shapes are in metres, x east and y north, with their buffers applied. With no field, all ground is inside."""

    def __init__(self, field: BaseGeometry | None = None, no_spray: BaseGeometry | None = None) -> None:
        self.field, self.no_spray = field, no_spray
        shapely.prepare([field, no_spray])
        self._centre, self._clear_m = 0j, -1.0

    @classmethod
    def around(
        cls, fields: Sequence[BaseGeometry], no_spray: Sequence[BaseGeometry], buffer_m: float, error_m: float = 0.0
    ) -> "Zones":
        """Shrink the fields and grow the zones by a position error, and the zones by their buffer."""
        return cls(
            shapely.union_all(fields).buffer(-error_m) if fields else None,
            shapely.union_all(no_spray).buffer(max(buffer_m + error_m, 0.01)) if no_spray else None,  # a line has width
        )

    def in_field(self, points: Points) -> NDArray[np.bool_]:
        if self.field is None:
            return np.ones(points.shape, np.bool_)
        return shapely.contains_xy(self.field, points.imag, points.real)

    def permits(self, points: Points, margin_m: float = 0.0) -> NDArray[np.bool_]:
        """Return which points are permitted, and at least `margin_m` from all ground that is not."""
        if margin_m and (self.field is not None or self.no_spray is not None):
            corners = np.floor(points.real / LATTICE_M) + 1j * np.floor(points.imag / LATTICE_M)
            cells, cell_of = np.unique(corners, return_inverse=True)
            nodes, node_of = np.unique(cells[:, None] + CORNERS, return_inverse=True)
            around = self._clearances_m(nodes * LATTICE_M)[node_of].reshape(-1, 4)[cell_of.ravel()].T
            share = (points / LATTICE_M - corners).ravel()
            south, north = around[::2] + share.imag * (around[1::2] - around[::2])
            return (south + share.real * (north - south) >= margin_m).reshape(points.shape)
        inside = self.in_field(points)
        if self.no_spray is None:
            return inside
        return inside & ~shapely.intersects_xy(self.no_spray, points.imag, points.real)

    def near_no_spray(self, points: Points, margin_m: float) -> bool:
        """Return whether a zone, rather than the boundary, is what bars one of these points."""
        inside = points[self.in_field(points)]
        if self.no_spray is None:
            return False
        return bool(shapely.dwithin(self.no_spray, shapely.points(inside.imag, inside.real), margin_m).any())

    def clear_within(self, centre: complex, radius_m: float) -> bool:
        """Return whether a whole disc is permitted. Far from any edge this costs one subtraction."""
        if abs(centre - self._centre) + radius_m > self._clear_m:
            self._centre, self._clear_m = centre, self._clearances_m(np.array([centre]))[0]
        return abs(centre - self._centre) + radius_m <= self._clear_m

    def build_indexes(self) -> None:
        """Do now what the first question would otherwise wait for."""
        for shape in (self.field, self.no_spray):
            if shape is not None and not shape.is_empty:
                inside = shape.representative_point()
                for _ in range(2):  # GEOS indexes a shape when it is asked a second time
                    shapely.contains_xy(shape, inside.x, inside.y)
                    shapely.dwithin(shape, shapely.Point(shape.bounds[0] - 1, shape.bounds[1]), 2.0)
        self._clearances_m(np.zeros(1, complex))

    def _clearances_m(self, points: Points) -> Floats:
        """Return the distances to the nearest edge, negative where spray is not permitted."""
        distances_m = np.full(points.shape, FARTHEST_M)
        found, nearest_m = self._edges.query_nearest(
            shapely.points(points.imag, points.real), return_distance=True, all_matches=False
        )
        distances_m[found[0]] = nearest_m
        return np.where(self.permits(points), distances_m, -distances_m)

    @cached_property
    def _edges(self) -> shapely.STRtree:
        """The outlines in short pieces, so that a question costs little however many vertices they have."""
        rings = shapely.get_rings(shapely.get_parts([self.field, self.no_spray]))
        xy, ring_of = shapely.get_coordinates(rings, return_index=True)
        firsts = np.flatnonzero((np.arange(len(xy)) - np.searchsorted(ring_of, ring_of)) % (PIECE_POINTS - 1) == 0)
        lasts = np.searchsorted(ring_of, ring_of[firsts], side="right") - 1
        pieces = np.minimum(firsts[:, None] + np.arange(PIECE_POINTS), lasts[:, None])[firsts < lasts]
        return shapely.STRtree(shapely.linestrings(xy[pieces]))
