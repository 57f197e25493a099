"""Splits passes into round trips that one battery and one tank last for."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.ground.pose import Floats, Points
from edge.rig.schema import Rig
from spotwing.maps.ground import HECTARE_M2
from spotwing.planning.chords import line_through, points_of
from spotwing.planning.passes import Pass
from spotwing.planning.pattern import Pattern
from spotwing.planning.routes import Router

ENDURANCE_MIN = {"copter": 15.0, "rover": 120.0}
TAKE_OFF_AND_LANDING_S = 45.0
USABLE_TANK = 0.9
MOST_WAYPOINTS = 550  # ArduPilot stores about 650 on common boards, and the way home needs some
SHORTEST_PART_M = 5.0
WORTH_SPLITTING = 0.25  # of a battery or tank: with less left, a pass that does not fit waits for the next sortie
MOVE_HOME_M = 200.0


class Supply(NamedTuple):
    """What one sortie has, and what spraying takes of it."""

    endurance_s: float
    idle_s: float  # of that, spent going up and down
    tanks_l: Floats  # by product; infinite if the rig names none
    rates_l_m2: Floats  # NaN if unknown


def supply_of(rig: Rig, sprayed_share: float, rate_l_ha: float | None) -> Supply:
    """What leaves a tank follows from the flow, where the rig gives it."""
    widths_m = {section.output: section.right_m - section.left_m for section in rig.boom.sections}
    rates_l_m2 = [
        product.flow_l_min / (60 * rig.vehicle.speed_m_s * np.mean([widths_m[output] for output in product.outputs]))
        if product.flow_l_min
        else (product.rate_l_ha or rate_l_ha or np.nan) / HECTARE_M2
        for product in rig.products
    ]
    return Supply(
        60 * (rig.plan.endurance_min or ENDURANCE_MIN[rig.vehicle.kind]),
        0.0 if rig.steered else TAKE_OFF_AND_LANDING_S,
        np.array([USABLE_TANK * (product.tank_l or np.inf) for product in rig.products]),
        sprayed_share * np.array(rates_l_m2),
    )


class Trip(NamedTuple):
    home: complex
    waypoints: Points
    passes: list[Pass]
    seconds: float
    litres: Floats

    @property
    def track(self) -> Points:
        return np.r_[self.home, self.waypoints, self.home]


def approach_to(room: shapely.Polygon, home: complex, keep_out: BaseGeometry) -> list[complex]:
    """Return a way from home to the room's nearest point, round every zone but one in which home itself lies."""
    place = shapely.Point(home.imag, home.real)
    entry = complex(points_of(shapely.shortest_line(room, place))[0])
    zones = shapely.MultiPolygon([zone for zone in shapely.get_parts(keep_out) if zone.distance(place) > 1.0])
    if entry == home or not zones.intersects(line_through([home, entry])):
        return [home, entry]
    world = shapely.box(*shapely.total_bounds([room, place, zones])).buffer(10.0, join_style="mitre")
    for piece in shapely.get_parts(world.difference(zones.simplify(0.1).buffer(0.15, join_style="mitre"))):
        if piece.contains(place) and piece.distance(shapely.Point(entry.imag, entry.real)) == 0:
            return [home, *Router(piece).between(home, entry), entry]
    raise InputError(
        "--home: no-spray zones cut it off from a part of the field. Leave it out, or plan that part alone."
    )


def split_into_trips(
    passes: list[Pass], room: shapely.Polygon, approach: list[complex] | None, pattern: Pattern, supply: Supply
) -> Iterator[Trip]:
    """`approach` leads from home into the room. Without one, home is on the room's edge, and follows the work."""
    router, waiting, edge = Router(room), deque(passes), room.exterior
    way = approach
    while waiting:
        if approach is None:
            start = waiting[0].stops(pattern)[0]
            nearest = complex(points_of(shapely.shortest_line(edge, shapely.Point(start.imag, start.real)))[0])
            nearest = start if abs(nearest - start) < SHORTEST_PART_M else nearest
            move_m = min(MOVE_HOME_M, 0.05 * supply.endurance_s * pattern.speed_m_s)
            way = way if way and abs(way[0] - start) < abs(nearest - start) + move_m else [nearest, nearest]
        assert way is not None
        spare_s = supply.idle_s + 2 * pattern.seconds(way) + pattern.stop_s
        while True:  # the way back is taken as straight, and the trip is filled again if its detours do not fit
            rest = waiting.copy()
            path, taken = _fill(rest, way[-1], router, supply.endurance_s - spare_s, pattern, supply)
            if not taken:
                raise _too_small(waiting[0], way, spare_s, pattern, supply)
            path = [*way[:-1], *path, *router.between(path[-1], way[-1]), *way[::-1]]
            if (seconds := supply.idle_s + pattern.seconds(path)) <= supply.endurance_s:
                break
            spare_s += seconds - supply.endurance_s + pattern.stop_s
        waiting, points = rest, np.array(path[1:-1])
        litres = sum(each.wet_m2.sum(axis=0) for each in taken) * supply.rates_l_m2
        yield Trip(way[0], points[np.r_[True, np.abs(np.diff(points)) > 0.01]], taken, seconds, litres)


def _fill(
    waiting: deque[Pass], entry: complex, router: Router, battery_s: float, pattern: Pattern, supply: Supply
) -> tuple[list[complex], list[Pass]]:
    """Take passes from `waiting` while they and the way back fit, and return the waypoints from the entry on."""
    path, taken, left_s, left_l = [entry], list[Pass](), battery_s, supply.tanks_l

    def fits(stretch: Pass, lead_in: list[complex]) -> bool:
        too_much = stretch.wet_m2.sum(axis=0) * supply.rates_l_m2 > left_l
        return pattern.seconds([*lead_in, *stretch.stops(pattern), entry]) <= left_s and not too_much.any()

    while waiting and len(path) < MOST_WAYPOINTS:
        whole = stretch = waiting[0]
        lead_in = [path[-1], *router.between(path[-1], whole.stops(pattern)[0])]
        if not fits(whole, lead_in):
            if taken and (left_s < WORTH_SPLITTING * battery_s or (left_l < WORTH_SPLITTING * supply.tanks_l).any()):
                break
            low_m, high_m = 0.0, whole.length_m - min(SHORTEST_PART_M, whole.length_m / 2)
            while high_m - low_m > 0.02 * low_m + 0.5:
                middle_m = (low_m + high_m) / 2
                low_m, high_m = (middle_m, high_m) if fits(whole.part(0, middle_m), lead_in) else (low_m, middle_m)
            if low_m < (pattern.longest_gap_m if taken else min(SHORTEST_PART_M, whole.length_m / 3)):
                break
            stretch = whole.part(0, low_m)
        waiting.popleft()
        legs = [*lead_in, *stretch.stops(pattern)]
        path += legs[1:]
        taken.append(stretch)
        left_s -= pattern.seconds(legs)
        left_l = left_l - np.nan_to_num(stretch.wet_m2.sum(axis=0) * supply.rates_l_m2)
        if stretch is not whole:
            waiting.appendleft(whole.part(stretch.length_m, whole.length_m))
            break
    return path, taken


def _too_small(stretch: Pass, way: list[complex], spare_s: float, pattern: Pattern, supply: Supply) -> InputError:
    least = stretch.part(0, min(stretch.length_m, 2 * SHORTEST_PART_M))
    if (over := least.wet_m2.sum(axis=0) * supply.rates_l_m2 > supply.tanks_l).any():
        return InputError(
            f"products[{over.argmax()}].tank_l: would be empty within {least.length_m:.0f} m of a pass. "
            "Check it and flow_l_min."
        )
    away_m = sum(abs(end - start) for start, end in itertools.pairwise([*way, stretch.first]))
    needed_s = spare_s + pattern.seconds([way[-1], *least.stops(pattern), way[-1]])
    return InputError(
        f"plan.endurance_min: {supply.endurance_s / 60:g} minutes are too few for a pass {away_m:.0f} m from home, "
        f"which needs at least {max(needed_s, supply.endurance_s + 6) / 60:.1f} there and back. "
        "Raise it, or give a --home nearer to that ground."
    )
