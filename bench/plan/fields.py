"""Drawn fields for the planner's benchmark."""

import numpy as np
import shapely
import shapely.affinity

from edge.ground.origin import Origin
from edge.rig.site import Site

ORIGIN = Origin(52.1, 5.2)


def drawn_site(hectares: float, zones: int, seed: int) -> Site:
    """Return an uneven six-sided field with ponds, sheds and poles in equal numbers, which may overlap."""
    random = np.random.default_rng(seed)
    corners = random.uniform(0.75, 1.25, 6) * np.exp(1j * (np.arange(6) + random.uniform(-0.3, 0.3, 6)) * np.pi / 3)
    field = shapely.Polygon(np.column_stack([corners.real, corners.imag]))
    field = shapely.affinity.scale(field, *[np.sqrt(10_000 * hectares / field.area)] * 2)
    places = random.uniform(field.bounds[:2], field.bounds[2:], (10 * zones, 2))
    shapes = []
    for index, (east, north) in enumerate(places[shapely.contains_xy(field, *places.T)][:zones]):
        width, length = random.uniform(3, 20, 2)
        shed = shapely.affinity.rotate(shapely.box(east, north, east + width, north + length), random.uniform(0, 90))
        shapes.append((shapely.Point(east, north).buffer(width / 2), shed, shapely.Point(east, north))[index % 3])
    return Site((ORIGIN.shape_in_degrees(field),), tuple(map(ORIGIN.shape_in_degrees, shapes)))
