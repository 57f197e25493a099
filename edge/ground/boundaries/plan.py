"""The geofence and survey areas of a QGroundControl .plan, which puts latitude first."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import shapely
from msgspec import Meta, Struct

from edge.errors import InputError
from edge.ground.boundaries.features import Feature, fence_circle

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
    if document.get("groundStation") == "Spotwing":
        raise InputError(
            f"{path}: is a mission that Spotwing wrote, and its fence lies outside the field. Name the field's outline."
        )
    try:
        plan = msgspec.convert(document, _Plan)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a QGroundControl plan: {error}. Save it again.") from error
    fence = plan.geo_fence
    for number, area in enumerate(fence.polygons + ([_Polygon(True, fence.polygon)] if fence.polygon else []), 1):
        yield Feature(f"fence polygon {number}", _polygon(area.polygon), included=area.inclusion)
    for number, circle in enumerate(fence.circles, 1):
        yield fence_circle(path, f"fence circle {number}", circle.circle.center, circle.circle.radius, circle.inclusion)
    for number, item in enumerate(plan.mission.items, 1):
        if item.complex_item_type == "survey":
            yield Feature(f"survey at item {number}", _polygon(item.polygon))


def _polygon(places: list[list[float]]) -> shapely.Polygon | None:
    return shapely.Polygon([place[::-1] for place in places]) if len(places) >= 3 else None
