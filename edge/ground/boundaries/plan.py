"""The geofence and survey areas of a QGroundControl .plan, which puts latitude first."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import shapely
from msgspec import Meta, Struct

from edge.errors import InputError
from edge.ground.boundaries.features import Feature
from edge.ground.origin import Origin

CIRCLE_SIDES = 128

Place = Annotated[list[Annotated[float, Meta(ge=-180, le=180)]], Meta(min_length=2, max_length=2)]
Outline = Annotated[list[Place], Meta(min_length=3)]


class _Polygon(Struct):
    inclusion: bool
    polygon: Outline


class _Disc(Struct):
    center: Place
    radius: Annotated[float, Meta(gt=0, le=100_000)]


class _Circle(Struct):
    inclusion: bool
    circle: _Disc


class _Fence(Struct):
    polygons: list[_Polygon] = []
    circles: list[_Circle] = []
    polygon: list[Place] = []  # the first version's only fence


class _Item(Struct, rename="camel"):
    complex_item_type: str = ""
    polygon: list[Place] = []


class _Mission(Struct):
    items: list[_Item] = []


class _Plan(Struct, rename="camel"):
    geo_fence: _Fence = msgspec.field(default_factory=_Fence)
    mission: _Mission = msgspec.field(default_factory=_Mission)


def plan_features(path: Path, document: dict[str, Any]) -> Iterator[Feature]:
    """Yield the fences, then the survey areas. Only fences say whether they are `included`."""
    try:
        plan = msgspec.convert(document, _Plan)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a QGroundControl plan: {error}. Save it again.") from error
    fence = plan.geo_fence
    for number, area in enumerate(fence.polygons + ([_Polygon(True, fence.polygon)] if fence.polygon else []), 1):
        yield Feature(f"fence polygon {number}", _polygon(area.polygon), included=area.inclusion)
    for number, circle in enumerate(fence.circles, 1):
        if abs(circle.circle.center[0]) > 90:
            raise InputError(f"{path}: fence circle {number} has swapped coordinates. Put latitude first.")
        # The polygon lies inside an inclusion circle, and around an exclusion circle.
        radius_m = circle.circle.radius / (1 if circle.inclusion else math.cos(math.pi / CIRCLE_SIDES))
        disc = shapely.Point(0, 0).buffer(radius_m, quad_segs=CIRCLE_SIDES // 4)
        yield Feature(
            f"fence circle {number}", Origin(*circle.circle.center).shape_in_degrees(disc), {}, circle.inclusion
        )
    for number, item in enumerate(plan.mission.items, 1):
        if item.complex_item_type == "survey":
            yield Feature(f"survey at item {number}", _polygon(item.polygon))


def _polygon(places: list[list[float]]) -> shapely.Polygon | None:
    return shapely.Polygon([place[::-1] for place in places]) if len(places) >= 3 else None
