"""Lays labelled pictures out on a site, as a strip or as a whole field, and routes the vehicle over them."""

import cmath
import functools
import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.log.records import ModelNote
from edge.rig.schema import Rig
from edge.rig.site import Site
from firmware_bridge.link.mission import MissionItem
from spotwing.planning.missions import plan_field
from spotwing.sim.scenario import RUN_UP_S, Scenario, one_pass, outline_of, with_headland
from spotwing.sim.world.conditions import IDEAL, WorldConditions
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.headland import bare_soil
from spotwing.sim.world.motion import STANDING_M, Route, true_track
from spotwing.sim.world.truth import HOME, Geodetic, shape_in_metres, to_degrees, to_metres

HEADLAND_M = 10.0
COVERED_BEYOND_M = 0.3  # of the headland; covering all of it would only take longer
LARGEST_HA = 10.0
REFILL_S = 3.0
NO_SITE = Site()


class Pictures(NamedTuple):
    ribbon: NDArray[np.uint8]
    classes: tuple[str, ...]
    gsd_mm: float
    frame_px: int  # the first picture's width
    alone: bool = False  # there is only that one
    abreast: int | None = None  # in a whole field; None makes it about square
    surround: NDArray[np.uint8] | None = None  # a square to repeat around a whole field, in place of bare soil


def as_strip(
    pictures: Pictures,
    rig: Rig,
    note: ModelNote | None,
    site: Site,
    *,
    seed: int,
    conditions: WorldConditions,
    true_rig: Rig | None,
) -> Scenario:
    """Return one pass from HOME or, if the site is elsewhere, through the middle of its longest stretch."""
    lay = functools.partial(one_pass, *pictures[:3], rig, note, seed=seed, conditions=conditions, true_rig=true_rig)
    scenario, shapes = lay(), site.fields or site.no_spray
    if shapes and not shapely.intersects(outline_of(scenario.field, 0.0, HOME), shapes).any():
        largest = max(shapes, key=lambda shape: shape.area)
        origin = _point_in(largest)
        middle, along, _ = _rectangle_around([largest], origin)
        middle *= shape_in_metres(origin, largest).contains(shapely.Point(middle.real, middle.imag))
        scenario = lay(heading_rad=cmath.phase(along))
        latitude_deg, longitude_deg = to_degrees(origin, middle - scenario.field.corners().mean())
        scenario = replace(scenario, origin=(float(latitude_deg), float(longitude_deg), 0.0))
    return replace(scenario, given_site=site) if any(site) else scenario


def as_whole_field(
    pictures: Pictures,
    rig: Rig,
    note: ModelNote | None,
    site: Site = NO_SITE,
    *,
    seed: int = 0,
    conditions: WorldConditions = IDEAL,
    true_rig: Rig | None = None,
) -> Scenario:
    """Return the flight of `plan`'s missions. A site with no boundary gets one around the field's bare headland."""
    origin, field = HOME, _as_rows(pictures, seed)
    if site.fields:
        origin = _point_in(site.fields[0])
        field = _on_boundary(field, pictures, site, origin)
    else:
        if site.no_spray and not shapely.intersects(outline_of(field, HEADLAND_M, HOME), site.no_spray).any():
            origin = _point_in(site.no_spray[0])
        site = with_headland(site, field, HEADLAND_M, origin)
    if (area_ha := field.length_m * field.width_px * field.gsd_m / 1e4) > LARGEST_HA:
        raise InputError(
            f"--whole-field: the field spans {area_ha:.3g} ha, and at most {LARGEST_HA:g} ha are simulated. "
            "Rehearse with the boundary of a part of it."
        )
    wanted = None if field.given_length_px else outline_of(field, COVERED_BEYOND_M, origin)
    plan = plan_field(rig, site, wanted=wanted)
    missions = tuple(sortie.items for sortie in plan.sorties)
    frame_m = max(rig.lens.width_px, rig.lens.height_px) * rig.vehicle.height_m / rig.lens.focal_px
    surround = bare_soil(field.ribbon, 1.1 * frame_m / field.gsd_m) if pictures.surround is None else pictures.surround
    route, refills_s = _route(missions, rig, origin)
    return Scenario(
        replace(field, surround=surround),
        true_track(route, conditions, seed),
        (RUN_UP_S, route.time_s),
        rig,
        conditions.true_rig(true_rig or rig, seed),
        note,
        crop=note.crop if note else None,
        seed=seed,
        given_site=site,
        conditions=conditions,
        origin=origin,
        missions=missions,
        plan=plan,
        wanted=wanted,
        refills_s=refills_s,
    )


def _as_rows(pictures: Pictures, seed: int) -> LabelledField:
    """One picture lies as it is, with north up. Several stand abreast, and the seed sets their heading."""
    ribbon, classes, gsd_mm, frame_px, alone, abreast, _ = pictures
    squarely = max(math.floor(0.95 * math.sqrt(ribbon[..., 0].size) / frame_px), 1)
    width_px = frame_px * (1 if alone else abreast or squarely)
    heading_rad = 0.0 if alone else random.Random(f"field {seed}").uniform(-math.pi, math.pi)
    return _placed(LabelledField(ribbon, classes, gsd_mm / 1000, width_px, width_px), heading_rad, 0j)


def _on_boundary(field: LabelledField, pictures: Pictures, site: Site, origin: Geodetic) -> LabelledField:
    """One picture lies in the boundary's middle. Several fill it, in rows along its longest side."""
    middle, along, across = _rectangle_around(site.fields, origin)
    if pictures.alone:
        return _placed(field, 0.0, middle)
    width_px = pictures.frame_px * math.ceil(abs(across) / field.gsd_m / pictures.frame_px)
    field = replace(field, width_px=width_px, advance_px=width_px, given_length_px=math.ceil(abs(along) / field.gsd_m))
    return _placed(field, cmath.phase(along), middle)


def _placed(field: LabelledField, heading_rad: float, middle: complex) -> LabelledField:
    start = middle - cmath.rect(field.length_m / 2, heading_rad)
    return replace(field, heading_rad=heading_rad, north_m=start.real, east_m=start.imag)


def _point_in(shape: BaseGeometry) -> Geodetic:
    point = shape.representative_point()
    return point.y, point.x, 0.0


def _rectangle_around(shapes: Sequence[BaseGeometry], origin: Geodetic) -> tuple[complex, complex, complex]:
    """Return its middle, its long side and its short side, as north + 1j * east."""
    with np.errstate(all="ignore"):  # GEOS divides by zero on sides that run due north
        rectangle = shapely.oriented_envelope(shapely.union_all([shape_in_metres(origin, shape) for shape in shapes]))
    corners = shapely.get_coordinates(rectangle)[:4].view(complex)[:, 0]
    across, along = sorted(np.diff(corners[:3]).tolist(), key=abs)
    return complex(corners.mean()), along, across


def _route(
    missions: tuple[list[MissionItem], ...], rig: Rig, origin: Geodetic
) -> tuple[Route, tuple[tuple[float, float], ...]]:
    """Between sorties the vehicle is disarmed, refilled and moved to where the next one takes off."""
    homes = [complex(to_metres(origin, items[0].latitude_deg, items[0].longitude_deg)) for items in missions]
    height_m = rig.vehicle.height_m if rig.steered else STANDING_M
    route = Route(homes[0], height_m, 0.0, steered=rig.steered, px4=rig.valves.driver == "px4-actuator")
    refills_s = []
    for number, (items, home) in enumerate(zip(missions, homes, strict=True)):
        if number:
            landed_s = route.time_s
            route.wait(REFILL_S)
            route.go(home, height_m, rig.vehicle.speed_m_s)
            refills_s.append((landed_s, route.time_s))
        route.wait(RUN_UP_S)
        route.follow(items, origin, rig.vehicle.speed_m_s)
    return route, tuple(refills_s)
