"""The place being sprayed: its boundary, no-spray zones and prescription, in degrees until a flight anchors them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.flight.rig import Rig
from edge.ground.origin import Origin
from edge.ground.weed_map import Ground
from edge.ground.zones import Zones

FARTHEST_M = 10_000.0  # a vehicle farther than this from the field is mapped around its own position


class Site(NamedTuple):
    fields: tuple[BaseGeometry, ...] = ()  # x longitude, y latitude
    no_spray: tuple[BaseGeometry, ...] = ()
    prescription: Callable[[Origin], Ground] | None = None

    def origin_for(self, latitude_deg: float, longitude_deg: float) -> Origin:
        """Return a point of the field nearest to the vehicle, or else the vehicle's place."""
        here = Origin(latitude_deg, longitude_deg)
        points = [field.representative_point() for field in self.fields]
        away_m = [abs(complex(*here.to_metres(point.y, point.x))) for point in points]
        if not points or min(away_m) > FARTHEST_M:
            return here
        nearest = points[away_m.index(min(away_m))]
        return Origin(nearest.y, nearest.x)

    def zones(self, rig: Rig, origin: Origin) -> Zones:
        fields, no_spray = ([shapely.make_valid(origin.shape_in_metres(shape)) for shape in kind] for kind in self[:2])
        return Zones.around(fields, no_spray, rig.field.buffer_m, rig.limits.position_error_m)


def read_site(rig: Rig) -> Site:
    """Read the files that the rig's [field] table names."""
    from edge.ground.boundaries import read_boundary, read_no_spray

    fields, no_spray = read_boundary(Path(rig.field.boundary)) if rig.field.boundary else ([], [])
    for name in rig.field.no_spray:
        no_spray += read_no_spray(Path(name))
    if rig.field.prescription:
        raise InputError("field.prescription: not yet supported.")
    return Site(tuple(fields), tuple(no_spray))
