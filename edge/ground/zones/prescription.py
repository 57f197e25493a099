"""A prescription map as the ground that the planner sprays from. Whatever it does not cover is not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.ground.grid import cells_of
from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.pose import Points
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, MOST_PRODUCTS, SEEN, Flags, Ground
from edge.ground.zones.scanlines import ROW, crossings

FINEST_M, COARSEST_M = 0.05, 0.25
MOST_CROSSINGS = 2_000_000  # of outlines with rows; a more intricate map gets coarser rows
WIDEST_M = 20_000.0
MOST_DISPUTED_M2 = 1.0  # where spray and no spray overlap; less is slivers, and stays dry
DRY = 16  # only while the map is built: a polygon says not to spray


class Zone(NamedTuple):
    polygon: BaseGeometry  # x longitude, y latitude
    seen: bool
    products: int  # a bit for each that is to be sprayed


class Prescription:
    """Holds the flags as runs along rows. Calling it with a flight's origin gives that flight's ground at no cost."""

    def __init__(self, zones: Sequence[Zone], source: str) -> None:
        polygons = np.array([zone.polygon for zone in zones])
        rings, owners = shapely.get_rings(polygons, return_index=True)
        xy, ring_of = shapely.get_coordinates(rings, return_index=True)
        self.local_frame = LocalFrame(float(xy[0, 1]), float(xy[0, 0]))
        north_m, east_m = self.local_frame.to_metres(xy[:, 1], xy[:, 0])
        if max(np.ptp(north_m), np.ptp(east_m)) > WIDEST_M:
            raise InputError(f"{source}: spans more than {WIDEST_M / 1000:g} km. Give each field its own prescription.")
        edges = np.flatnonzero(ring_of[1:] == ring_of[:-1])
        points, ring_of = north_m + 1j * east_m, ring_of[edges]
        starts, ends = points[edges], points[edges + 1]
        self.cell_m = max(FINEST_M, float(np.abs((ends - starts).real).sum()) / MOST_CROSSINGS)
        if self.cell_m > COARSEST_M:
            raise InputError(f"{source}: too intricate to fly. Map it with a larger --cell-m, or split the field.")

        keys, steps, crossed = crossings(starts, ends, self.cell_m)
        outer = np.r_[True, owners[1:] != owners[:-1]]
        steps *= np.where(shapely.is_ccw(rings) == outer, 1, -1).astype(np.int8)[ring_of][crossed]
        own = np.array([_flags(zone) for zone in zones], np.uint16)[owners][ring_of][crossed]
        flags = np.zeros(len(keys), np.uint16)
        for bit in (LOOKED, SEEN, DRY, *(FIRST_PRODUCT << product for product in range(MOST_PRODUCTS))):
            if (members := own & bit != 0).any():
                flags[(steps * members).cumsum(dtype=np.int32) > 0] |= bit

        disputed = np.flatnonzero((flags & DRY != 0) & (flags >= FIRST_PRODUCT))
        lengths = keys[disputed + 1] - keys[disputed]
        if lengths.sum() * self.cell_m**2 > MOST_DISPUTED_M2:
            row, column = divmod(int(keys[disputed[lengths.argmax()]]) + ROW // 2, ROW)
            latitude, longitude = self.local_frame.to_degrees(row * self.cell_m, (column - ROW // 2) * self.cell_m)
            raise InputError(
                f"{source}: a polygon to spray overlaps one to leave dry at latitude {latitude:.6f}, "
                f"longitude {longitude:.6f}. Cut one out of the other."
            )
        flags[disputed] &= FIRST_PRODUCT - 1
        self._keys, self._flags = keys, np.r_[np.uint16(0), flags & ~np.uint16(DRY)]

    def __call__(self, origin: Origin) -> Ground:
        return _Anchored(self, origin)

    def flags_on_chart(self, points: Points) -> Flags:
        rows, columns = cells_of(points, self.cell_m)
        return self._flags[np.searchsorted(self._keys, rows * ROW + columns, side="right")].astype(np.int64)


class _Anchored:
    def __init__(self, prescription: Prescription, origin: Origin) -> None:
        self._prescription, self._origin = prescription, origin

    def flags_at(self, points: Points, since_s: float) -> Flags:
        """The points must lie near each other. A prescription does not age."""
        shift = self._prescription.local_frame.shift_from(self._origin, complex(points.flat[0]))
        return self._prescription.flags_on_chart(points + shift)


def _flags(zone: Zone) -> int:
    return LOOKED | SEEN * zone.seen | (zone.products * FIRST_PRODUCT or DRY)
