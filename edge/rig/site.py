"""The place being sprayed: its boundary, no-spray zones and prescription, in degrees until a flight anchors them."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pymap3d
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

    def origins(self) -> list[Origin]:
        """Return a point of a field for each group of fields that lie near each other."""
        origins: list[Origin] = []
        for point in shapely.point_on_surface(self.fields):
            if all(_away_m(origin, point.y, point.x) > FARTHEST_M / 2 for origin in origins):
                origins.append(Origin(point.y, point.x))
        return origins

    def zones(self, rig: Rig, origin: Origin) -> Zones:
        """Return the zones without the margin that follows the fix. Fields far from the origin are left out."""
        near = tuple(field for field in self.fields if _away_m(origin, *field.bounds[1::-1]) < 5 * FARTHEST_M)
        fields, no_spray = self._replace(fields=near).in_metres(origin)
        return Zones.around(fields or [shapely.Polygon()] * bool(self.fields), no_spray, rig.field.buffer_m)

    def in_metres(self, origin: Origin) -> tuple[list[BaseGeometry], list[BaseGeometry]]:
        """Return the fields and the no-spray zones, without buffers."""
        fields, no_spray = (
            [shapely.make_valid(origin.shape_in_metres(shapely.segmentize(shape, STRAIGHT_DEG))) for shape in shapes]
            for shapes in (self.fields, self.no_spray)
        )
        return fields, no_spray


def nearest_origin(origins: Iterable[Origin], latitude_deg: float, longitude_deg: float) -> Origin | None:
    """Return None if the vehicle is far from all of them."""
    away_m = {origin: _away_m(origin, latitude_deg, longitude_deg) for origin in origins}
    return min((origin for origin in away_m if away_m[origin] <= FARTHEST_M), key=away_m.__getitem__, default=None)


def _away_m(origin: Origin, latitude_deg: float, longitude_deg: float) -> float:
    return math.hypot(*pymap3d.geodetic2enu(latitude_deg, longitude_deg, 0.0, *origin, 0.0))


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
