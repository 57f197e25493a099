"""The place being sprayed: its boundary, no-spray zones and prescription, in degrees until a flight anchors them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
import shapely.affinity
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.ground.boundaries import read_boundary, read_no_spray
from edge.ground.origin import Origin
from edge.ground.weed_map import Ground
from edge.ground.zones.permitted import Zones
from edge.rig.prescription import read_prescription
from edge.rig.schema import Rig

FARTHEST_M = 10_000.0  # a vehicle farther than this from the field is mapped around its own position
NEAR_DEG = 0.1
STRAIGHT_DEG = 0.005  # a longer edge that is straight in degrees bends by centimetres in a flight's metres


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
        return Zones.around(*self.in_metres(origin), rig.field.buffer_m, rig.limits.position_error_m)

    def in_metres(self, origin: Origin) -> tuple[list[BaseGeometry], list[BaseGeometry]]:
        """Return the fields and the no-spray zones, without buffers."""
        fields, no_spray = (
            [shapely.make_valid(origin.shape_in_metres(shapely.segmentize(shape, STRAIGHT_DEG))) for shape in shapes]
            for shapes in (self.fields, self.no_spray)
        )
        return fields, no_spray


def read_site(rig: Rig) -> Site:
    """Read the files that the rig's [field] table names."""
    field = rig.field
    site = read_outlines(Path(field.boundary) if field.boundary else None, [Path(name) for name in field.no_spray])
    return site._replace(prescription=read_prescription(Path(field.prescription), rig)) if field.prescription else site


def read_outlines(boundary: Path | None, no_spray: Sequence[Path]) -> Site:
    fields, zones = read_boundary(boundary) if boundary else ([], [])
    for path in no_spray:
        shapes = read_no_spray(path)
        if fields:
            require_near(path, shapes, fields, "the field boundary")
        zones += shapes
    return Site(tuple(fields), tuple(zones))


def require_near(path: Path, shapes: Sequence[BaseGeometry], others: Sequence[BaseGeometry], name: str) -> None:
    """Refuse a file that is of somewhere else. Swapped coordinates are often valid ones, and would protect nothing."""
    tree = shapely.STRtree(
        [*others, *(shapely.affinity.translate(other, turn) for other in others for turn in (-360, 360))]
    )
    near = tree.query(shapes, "dwithin", NEAR_DEG)[0]
    far = np.delete(np.array(shapes), near)
    if tree.query(shapely.transform(far, np.fliplr), "dwithin", NEAR_DEG).size:
        raise InputError(
            f"{path}: has a shape that lies near {name} only with its coordinates swapped. Swap them back."
        )
    if not near.size:
        raise InputError(f"{path}: has nothing near {name}. Check that it is the right file, and is in WGS 84.")
