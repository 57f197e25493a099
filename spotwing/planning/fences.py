"""A sortie's geofence: a little outside where it may fly, and inside the zones that it passes."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.ground.pose import Points
from spotwing.planning.chords import line_through, points_of

OUTSIDE_M = 3.0  # so that ArduPilot's FENCE_MARGIN, 2 m, lies outside the field too
AROUND_HOME_M = 10.0
INSIDE_ZONE_M = 1.0
NEAR_M = 30.0
MOST_POINTS = 70  # that ArduPilot stores on common boards; a circle takes the room of two
MOST_OUTLINE_POINTS, MOST_ZONE_POINTS = 40, 12


class Circle(NamedTuple):
    centre: complex
    radius_m: float


class Fence(NamedTuple):
    inclusion: Points
    exclusions: list[Points | Circle]
    left_out: int  # zones near the track that there was no room for


class Fences:
    def __init__(self, fields: BaseGeometry, keep_out: BaseGeometry) -> None:
        self._fields = shapely.get_parts(fields)
        zones = shapely.get_parts(shapely.buffer(shapely.get_parts(keep_out), -INSIDE_ZONE_M))
        simplified = [_exclusion(zone) for zone in zones if not zone.is_empty]
        self._zones = shapely.STRtree([shape for shape, _ in simplified])
        self._exclusions = [exclusion for _, exclusion in simplified]

    def inclusion(self, room: shapely.Polygon, approach: list[complex] | None) -> Points:
        shapes = [room, *self._fields[shapely.intersects(self._fields, room)]]
        outlines = [shapely.Polygon(shape.exterior) for shape in shapes]
        if approach:
            outlines.append(line_through(approach).buffer(AROUND_HOME_M - OUTSIDE_M, cap_style="square", quad_segs=2))
        area, tolerance_m = shapely.union_all(outlines), 0.25
        while True:
            grown = area.buffer(OUTSIDE_M + tolerance_m, join_style="mitre", mitre_limit=2.0)
            if len(points := points_of(grown.exterior.simplify(tolerance_m))[:-1]) <= MOST_OUTLINE_POINTS:
                return points
            tolerance_m *= 1.5

    def around(self, track: Points, inclusion: Points) -> Fence:
        line = line_through(track)
        shapely.prepare(line)
        near = self._zones.query(line, "dwithin", NEAR_M)
        # A zone that the track enters holds its home.
        near = near[~shapely.dwithin(line, self._zones.geometries[near], INSIDE_ZONE_M / 4)]
        near = near[np.argsort(~shapely.dwithin(line, self._zones.geometries[near], NEAR_M / 6), kind="stable")]
        exclusions = [self._exclusions[index] for index in near]
        points = np.cumsum([2 if isinstance(each, Circle) else len(each) for each in exclusions])
        count = int(np.searchsorted(points, MOST_POINTS - len(inclusion), side="right"))
        return Fence(inclusion, exclusions[:count], len(exclusions) - count)


def _exclusion(zone: shapely.Polygon) -> tuple[shapely.Polygon, Points | Circle]:
    centre = zone.centroid
    radius_m = zone.exterior.distance(centre)
    if zone.contains(centre) and math.pi * radius_m**2 > 0.75 * zone.area:
        return centre.buffer(radius_m), Circle(complex(centre.y, centre.x), radius_m)
    tolerance_m = INSIDE_ZONE_M / 2
    while len(points_of(outline := shapely.Polygon(zone.exterior).simplify(tolerance_m))) > MOST_ZONE_POINTS + 1:
        tolerance_m *= 1.5
    return outline, points_of(outline)[:-1]
