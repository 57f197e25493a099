"""Fields in metres east and north of SITL's home, and what missions do there, measured from their items alone."""

import itertools

import numpy as np
import pymap3d
import shapely
from msgspec.structs import replace

from edge.rig.site import Site
from spotwing.planning.missions import plan_field
from spotwing.setup.reference import reference_rig
from tests.firmware_bridge.sitl import HOME

FIELD = shapely.Polygon([(-5, -5), (195, -5), (195, 120), (90, 120), (90, 50), (-5, 50)])
POND = shapely.Point(130, 40).buffer(6)


def rig_with(fix_type=6, products=None, **plan):
    rig = reference_rig(weeds=["weed"])
    return replace(
        rig,
        limits=replace(rig.limits, fix_type=fix_type),
        plan=replace(rig.plan, **plan),
        products=(replace(rig.products[0], **products or {}),),
    )


def in_degrees(shape):
    return shapely.transform(shape, lambda xy: np.column_stack(pymap3d.enu2geodetic(*xy.T, 0, *HOME[:2], 0)[1::-1]))


def place(east_m, north_m):
    return in_degrees(shapely.Point(east_m, north_m)).coords[0][::-1]


def planned(rig=None, fields=(FIELD,), zones=(POND,), home=HOME[:2], **options):
    site = Site(tuple(map(in_degrees, fields)), tuple(map(in_degrees, zones)))
    return plan_field(rig or rig_with(), site, home, **options)


def in_metres(places):
    latitudes, longitudes = np.transpose(places)
    return np.column_stack(pymap3d.geodetic2enu(latitudes, longitudes, 0, *HOME[:2], 0)[:2])


def waypoints(sortie):
    return in_metres([(item.latitude_deg, item.longitude_deg) for item in sortie.items[1:] if item.command == 16])


def path_of(sortie):
    return shapely.LineString(waypoints(sortie))


def legs(plan):
    return [np.array(leg) for sortie in plan.sorties for leg in itertools.pairwise(waypoints(sortie))]


def swept(plan, dry_m=7.5, half_m=1.0):
    """Return the ground under the boom, less `dry_m` at each end of each leg."""
    strips = []
    for start, end in legs(plan):
        if (length_m := np.hypot(*(end - start))) > 2 * dry_m:
            step = (end - start) * dry_m / length_m
            strips.append(shapely.LineString([start + step, end - step]).buffer(half_m, cap_style="flat"))
    return shapely.union_all(strips)
