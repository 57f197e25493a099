"""From a boundary or a prescription to missions. They only steer: the flight opens the valves, under leases."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.ground.fix import RTK_FLOAT
from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Floats
from edge.ground.zones.permitted import Zones
from edge.rig.schema import Rig
from edge.rig.site import Site
from edge.spray.dose import Strokes
from firmware_bridge.link.mission import MissionItem
from spotwing.maps.ground import HECTARE_M2
from spotwing.planning.chords import line_through
from spotwing.planning.fences import Fence, Fences
from spotwing.planning.headlands import headland_passes
from spotwing.planning.items import fence_items, mission_items
from spotwing.planning.jobs import Job, areas, field_job, prescription_job
from spotwing.planning.passes import Leftover, Pass, longest_side, main_passes
from spotwing.planning.pattern import Pattern, pattern_of
from spotwing.planning.resume import unflown
from spotwing.planning.routes import in_flying_order
from spotwing.planning.sorties import ENDURANCE_MIN, Supply, Trip, approach_to, split_into_trips, supply_of

if TYPE_CHECKING:
    from spotwing.maps.prescription import PrescriptionGrid

FARTHEST_HOME_M = 2000.0
MOST_SORTIES = 5000
WELL_COVERED = 0.97

Degrees = tuple[float, float]  # latitude and longitude


class Sortie(NamedTuple):
    items: list[MissionItem]  # the first is home
    fence: list[MissionItem]
    trip: Trip
    outlines: Fence

    @property
    def length_m(self) -> float:
        return float(np.abs(np.diff(self.trip.track)).sum())

    @property
    def seconds(self) -> float:
        return self.trip.seconds

    @property
    def litres(self) -> list[float | None]:
        """By product; None for one with no rate or flow."""
        return [None if math.isnan(litres) else litres for litres in self.trip.litres.tolist()]


class FieldPlan(NamedTuple):
    job: Job
    pattern: Pattern
    sorties: list[Sortie]
    area_ha: float  # that needs spray and may have it
    uncovered: list[Leftover]
    flown_share: float  # of the passes, by earlier flights
    notes: list[str]

    @property
    def covered_share(self) -> float:
        left_ha = sum(leftover.area_m2 for leftover in self.uncovered) / HECTARE_M2
        return max(1 - left_ha / self.area_ha, 0.0) if self.area_ha else 0.0

    @property
    def length_m(self) -> float:
        return sum(sortie.length_m for sortie in self.sorties)

    @property
    def minutes(self) -> float:
        return sum(sortie.seconds for sortie in self.sorties) / 60

    @property
    def litres(self) -> float | None:
        total = float(sum(sortie.trip.litres.sum() for sortie in self.sorties))
        return None if math.isnan(total) else total


def plan_field(
    rig: Rig, site: Site, home: Degrees | None = None, *, wanted: BaseGeometry | None = None, resume: bool = False
) -> FieldPlan:
    """Cover the site's fields, or its prescription. `wanted`, in degrees, narrows what is to be covered."""
    job = field_job(rig, site, wanted)
    plan = _plan(job, rig, home, None, job.treated(rig) if resume else None)
    if not plan.sorties and not plan.flown_share:
        if job.demand.products_at:
            raise InputError(f"{rig.field.prescription}: has nothing to spray that the boom can reach in the field.")
        raise InputError(
            f"{rig.field.boundary or 'field.boundary'}: is too narrow or too short for a pass. One needs a strip "
            f"{2 * (plan.pattern.half_m + job.margin_m):.1f} m wide, and "
            f"{plan.pattern.shortest_m + 2 * job.margin_m + 1:.0f} m long to get up to speed and brake. "
            "Lower vehicle.speed_m_s, allow an overshoot, or with RTK set limits.fix_type to 6."
        )
    if rig.limits.fix_type < RTK_FLOAT:
        plan.notes.append(
            f"limits.fix_type allows a fix without RTK, so passes keep {job.margin_m:.1f} m inside the boundary and "
            f"overlap by {2 * plan.pattern.half_m - plan.pattern.spacing_m:.2g} m. With RTK, set it to 6."
        )
    if plan.litres and not job.demand.products_at and rig.plan.sprayed_share == 1:
        plan.notes.append("Litres are for a field that is all weeds. Set plan.sprayed_share from an earlier report.")
    return plan


def plan_prescription(
    prescription: "PrescriptionGrid", zones: Zones, rig: Rig, home: Degrees | None, rate_l_ha: float | None = None
) -> FieldPlan:
    """Cover a map's prescription. `zones` says where spray may land, with all margins."""
    return _plan(prescription_job(prescription, zones, rig), rig, home, rate_l_ha, None)


def _plan(
    job: Job, rig: Rig, home: Degrees | None, rate_l_ha: float | None, treated: tuple[Strokes, Floats] | None
) -> FieldPlan:
    prescribed = job.demand.products_at is not None
    pattern, rooms = pattern_of(rig, prescribed), job.rooms(rig.plan.overshoot_m)
    supply = supply_of(rig, 1.0 if prescribed else rig.plan.sprayed_share, rate_l_ha)
    start = None if home is None else _home_on(job.frame, home, job.fields)
    groups, area_m2, uncovered = _cover(job, rooms, rig.plan.heading_deg, pattern)
    flown_share = 0.0 if treated is None else _drop_flown(groups, treated, pattern)
    sorties: list[Sortie] = []
    for trip, fence in _trips(job, rooms, groups, start, pattern, supply):
        sorties.append(Sortie(mission_items(trip, job.frame, rig), fence_items(fence, job.frame), trip, fence))
        if len(sorties) > MOST_SORTIES:
            raise InputError(f"The plan needs over {MOST_SORTIES} sorties. Check plan.endurance_min and each tank_l.")
    plan = FieldPlan(job, pattern, sorties, area_m2 / HECTARE_M2, uncovered, flown_share, [])
    plan.notes.extend(_notes(plan, rig, start))
    return plan


def _cover(
    job: Job, rooms: list[shapely.Polygon], heading_deg: float | None, pattern: Pattern
) -> tuple[list[tuple[int, list[Pass]]], float, list[Leftover]]:
    """Return groups of passes with their room's index, the area that needs spray, and what is left of it."""
    groups, area_m2, uncovered, tree = [], 0.0, [], shapely.STRtree(rooms)
    for field in shapely.get_parts(job.sprayable):
        shapely.prepare(field)
        if not (wanted := field if job.wanted is None else areas(field.intersection(job.wanted))):
            continue
        heading = longest_side(wanted) if heading_deg is None else complex(np.exp(1j * math.radians(heading_deg)))
        near = sorted(tree.query(field, "intersects").tolist())
        mains, field_m2, leftover = main_passes(
            field, wanted, [rooms[index] for index in near], heading, pattern, job.demand
        )
        for index, passes in zip(near, mains, strict=True):
            headlands, leftover = headland_passes(field, rooms[index], leftover, pattern, job.demand)
            groups += [(index, passes), (index, headlands)]
        area_m2 += field_m2
        uncovered.append(leftover)
    return groups, area_m2, uncovered


def _drop_flown(groups: list[tuple[int, list[Pass]]], treated: tuple[Strokes, Floats], pattern: Pattern) -> float:
    """Leave in each group only what is still to be flown, and return the share that is not."""
    everything = [each for _, passes in groups for each in passes]
    if not everything or not len(treated[0]):
        return 0.0
    rests = iter(unflown(everything, *treated, pattern))
    for _, passes in groups:
        passes[:] = [part for _ in passes for part in next(rests)]
    left_m = sum(each.length_m for _, passes in groups for each in passes)
    return 1 - left_m / sum(each.length_m for each in everything)


def _trips(
    job: Job,
    rooms: list[shapely.Polygon],
    groups: list[tuple[int, list[Pass]]],
    home: complex | None,
    pattern: Pattern,
    supply: Supply,
) -> Iterator[tuple[Trip, Fence]]:
    fences = Fences(job.fields, job.keep_out)
    for index in sorted({index for index, passes in groups if passes}):
        room, ordered = rooms[index], list[Pass]()
        approach = None if home is None else approach_to(room, home, job.keep_out)
        for passes in (passes for own, passes in groups if own == index and passes):
            # Begin at a side of the field, so that the passes sweep across it once.
            near = ordered[-1].last if ordered else passes[0].first if approach is None else approach[-1]
            corner = min((*passes[0][:2], *passes[-1][:2]), key=lambda end: abs(end - near))
            ordered += in_flying_order(passes, near if ordered else corner, pattern)
        inclusion = fences.inclusion(room, approach)
        for trip in split_into_trips(ordered, room, approach, pattern, supply):
            yield trip, fences.around(trip.track, inclusion)


def _home_on(frame: LocalFrame, home: Degrees, fields: BaseGeometry) -> complex:
    north_m, east_m = frame.to_metres(*home)
    if (away_m := fields.distance(shapely.Point(east_m, north_m))) > FARTHEST_HOME_M:
        raise InputError(f"--home: lies {away_m / 1000:.1f} km from the field. Give latitude first, then longitude.")
    return complex(north_m, east_m)


def _notes(plan: FieldPlan, rig: Rig, home: complex | None) -> Iterator[str]:
    if plan.flown_share:
        yield (
            f"By the record of treated ground, {plan.flown_share:.0%} of the passes were flown in the last "
            f"{rig.aim.treat_again_h:g} h, and are left out. --no-resume plans them all."
        )
    if not plan.sorties:
        return
    if plan.covered_share < WELL_COVERED:
        overshoot_m = math.ceil(plan.pattern.dry_m + 0.5)
        advice = f" A plan.overshoot_m of {overshoot_m} reaches the corners." * (rig.plan.overshoot_m < overshoot_m)
        yield f"{1 - plan.covered_share:.0%} of the ground is out of the boom's reach at the working speed.{advice}"
    if home is None:
        yield "There is no --home, so each sortie starts on the field's edge. Take off where plan.html shows it."
    elif not all(plan.job.fields.covers(line_through(each.trip.track[:2])) for each in plan.sorties):
        yield "The way from home to the field is outside the boundary, where no obstacles are known. Check it."
    if rig.plan.endurance_min is None:
        yield f"A battery is taken to last {ENDURANCE_MIN[rig.vehicle.kind]:g} minutes. Set plan.endurance_min."
    if plan.litres is None:
        yield "For litres, give each product a flow_l_min or a rate_l_ha; for sorties by tank, also a tank_l."
    if short := sum(bool(sortie.outlines.left_out) for sortie in plan.sorties):
        yield f"In {short} of the geofences there is room only for the nearest zones. The missions avoid them all."
