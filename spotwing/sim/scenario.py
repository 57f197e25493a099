"""What is to be simulated, and the simplest case: one pass over a strip."""

import cmath
import math
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from edge.log.records import ModelNote
from edge.rig.schema import Rig
from edge.rig.site import Site
from firmware_bridge.link.mission import MissionItem
from spotwing.sim.world.conditions import IDEAL, WorldConditions
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.motion import STEP_S, Route, true_track
from spotwing.sim.world.truth import HOME, Errors, Geodetic, Track, shape_in_degrees, shape_in_metres, straight

if TYPE_CHECKING:
    from spotwing.planning.missions import FieldPlan

RUN_UP_S = 1.5  # before the field, while the link comes up
RUN_OUT_S = 0.5
CORNER_S = 1.0
HEADLAND_M = 20.0  # around a strip


@dataclass(frozen=True)
class Scenario:
    """Times count from the start of the flight."""

    field: LabelledField
    track: Track
    over_field_s: tuple[float, float]  # from when the boom may first be, until it last is
    rig: Rig  # as the flight believes it
    true_rig: Rig
    note: ModelNote | None  # None to spray the site's prescription
    oracle: bool = False
    crop: str | None = None
    seed: int = 0
    errors: Errors = Errors()  # noqa: RUF009
    given_site: Site | None = None
    wet: bool = True
    conditions: WorldConditions = IDEAL
    origin: Geodetic = HOME
    missions: tuple[list[MissionItem], ...] = ()  # a whole field's sorties; a strip has none
    plan: "FieldPlan | None" = None  # that they come from
    wanted: BaseGeometry | None = None  # in degrees: what they were planned to cover, if not all of the site
    refills_s: tuple[tuple[float, float], ...] = ()  # spent disarmed between them

    @property
    def end_s(self) -> float:
        return self.over_field_s[1] + RUN_OUT_S

    @cached_property
    def site(self) -> Site:
        """Return the given site. Where that has no boundary, it gets one around the field and its headlands."""
        given = self.given_site
        if given is not None and (given.fields or not given.no_spray):
            return given
        return with_headland(given or Site(), self.field, HEADLAND_M, self.origin)

    @cached_property
    def outlines(self) -> tuple[BaseGeometry | None, BaseGeometry]:
        """Return all that is inside the boundary, if there is one, and the no-spray zones: x north, y east."""
        fields, zones = (
            shapely.union_all([shape_in_metres(self.origin, shape) for shape in shapes]) for shapes in self.site[:2]
        )
        return (None if fields.is_empty else fields), zones


def outline_of(field: LabelledField, spare_m: float, origin: Geodetic) -> BaseGeometry:
    """Return the field with this much ground all round: x longitude, y latitude."""
    corners = shapely.Polygon(field.corners().view(float).reshape(-1, 2))
    return shape_in_degrees(origin, corners.buffer(spare_m, join_style="mitre"))


def with_headland(site: Site, field: LabelledField, headland_m: float, origin: Geodetic) -> Site:
    return site._replace(fields=(outline_of(field, headland_m, origin),))


def one_pass(
    ribbon: NDArray[np.uint8],
    classes: tuple[str, ...],
    gsd_mm: float,
    rig: Rig,
    note: ModelNote | None,
    *,
    seed: int = 0,
    advance_px: int | None = None,
    heading_rad: float | None = None,
    conditions: WorldConditions = IDEAL,
    true_rig: Rig | None = None,
) -> Scenario:
    """Return one pass over a field as wide as the boom. The seed sets its heading and where the frames are cut.

    With a `true_rig` or other than ideal conditions, the flight starts from rest and turns once before the field.
    """
    chance = random.Random(f"field {seed}")
    seeded_rad, speed_m_s, boom = chance.uniform(-math.pi, math.pi), rig.vehicle.speed_m_s, rig.boom
    heading_rad = seeded_rad if heading_rad is None else heading_rad
    width_px = max(math.floor(1000 * (boom.right_m - boom.left_m) / gsd_mm), 1)
    if advance_px is None:
        ribbon = np.roll(ribbon, chance.randrange(ribbon.shape[1]), axis=1)
    field = LabelledField(ribbon, classes, gsd_mm / 1000, width_px, advance_px or width_px, heading_rad)
    # The field's near end is put where spray lands, in the mean wind, when the vehicle passes the origin.
    start = complex(boom.forward_m + speed_m_s * boom.carry_s, (boom.left_m + boom.right_m) / 2)
    start = start * cmath.rect(1, heading_rad) + complex(boom.drift_north_m, boom.drift_east_m)
    start += boom.drift_s * conditions.mean_wind(seed)
    field = replace(field, north_m=start.real, east_m=start.imag)
    start_s = RUN_UP_S + max(rig.mount.forward_m - boom.forward_m, 0.0) / speed_m_s
    if conditions == IDEAL and true_rig is None:
        track = straight(heading_rad, speed_m_s, rig.vehicle.height_m, start_s, flying=not rig.steered)
    else:
        route, start_s = _round_a_corner(field, rig, start_s, chance.choice((-1j, 1j)))
        track = true_track(route, conditions, seed)
    over_field_s, crop = (start_s, start_s + field.length_m / speed_m_s), note.crop if note else None
    true_rig = conditions.true_rig(true_rig or rig, seed)
    return Scenario(field, track, over_field_s, rig, true_rig, note, crop=crop, seed=seed, conditions=conditions)


def _round_a_corner(field: LabelledField, rig: Rig, steady_s: float, side: complex) -> tuple[Route, float]:
    """Return a route from rest, across to the field's line and along it, and when that passes the origin."""
    speed_m_s, height_m, ahead = rig.vehicle.speed_m_s, rig.vehicle.height_m, cmath.rect(1, field.heading_rad)
    run_up_m = Route.run_up_m(speed_m_s, steered=rig.steered)
    corner = -(run_up_m + steady_s * speed_m_s) * ahead
    across = 2 * run_up_m * side * ahead
    route = Route(corner - across, height_m, cmath.phase(across), steered=rig.steered)
    route.wait(RUN_UP_S)
    route.go(corner, height_m, speed_m_s)
    route.wait(CORNER_S)
    route.go((field.length_m + run_up_m + 2 * RUN_OUT_S * speed_m_s) * ahead, height_m, speed_m_s)
    along_m = np.maximum.accumulate((route.samples()[0] / ahead).real)
    return route, STEP_S * float(np.interp(0.0, along_m, np.arange(len(along_m))))
