"""Short ways that stay inside a field and out of its no-spray zones, and the order of the passes."""

import cmath
import heapq
import math

import numpy as np
import shapely

from edge.ground.pose import Points
from spotwing.planning.chords import points_of
from spotwing.planning.passes import Pass
from spotwing.planning.pattern import Pattern

TOLERANCE_M = 0.01
GRAZING_M2 = 0.01  # lets a leg that runs along a wall count as touching its corner, despite rounding
HASTE = 1.1  # a way is at most this many times the shortest; searching for the very shortest takes far longer
DETOURS_M = (15.0, 150.0, math.inf)  # the search widens by these
NEAR_M = 10.0  # a stop takes longer than the detour that saves it, between corners this near


class Router:
    """A shortest way bends only at corners that jut into the room, and only touches them."""

    def __init__(self, room: shapely.Polygon) -> None:
        self._walls = room.buffer(TOLERANCE_M, join_style="mitre").boundary
        shapely.prepare(self._walls)
        found = []
        for ring in shapely.get_rings(shapely.normalize(room)):  # the room is now to the right of every edge
            points = points_of(ring)[:-1]
            before, after = (np.exp(1j * np.angle(np.roll(points, shift) - points)) for shift in (1, -1))
            found.append(np.array([points, before.conj(), after.conj()])[:, (after * before.conj()).imag > 0])
        self._corners = np.concatenate(found, axis=1)  # each with the directions to its two neighbours
        self._known: dict[tuple[complex, complex], list[complex]] = {}

    def between(self, start: complex, end: complex) -> list[complex]:
        """Return the corners to turn at. Both ends must be in the room."""
        if (start, end) not in self._known:
            self._known[start, end] = [] if self._clear(start, end) else self._detour(start, end)
        return self._known[start, end]

    def _detour(self, start: complex, end: complex) -> list[complex]:
        extra_m = np.abs(self._corners[0] - start) + np.abs(self._corners[0] - end) - abs(end - start)
        ways = (self._search(start, end, self._corners[:, extra_m < most_m]) for most_m in DETOURS_M)
        return self._with_fewer_stops([start, *next(filter(None, ways)), end])[1:-1]  # the room is one piece

    def _search(self, start: complex, end: complex, corners: Points) -> list[complex]:
        """A*, which looks whether a leg is clear only when the leg's turn comes."""
        points, places = corners[0], [*corners[0].tolist(), start]
        rest_m, unreached = (HASTE * np.abs(points - end)).tolist(), np.ones(len(points), np.bool_)
        came_from: dict[int, int] = {}
        waiting = [(0.0, 0.0, -1, -1)]
        while waiting:
            _, flown_m, at, before = heapq.heappop(waiting)
            if at in came_from or (at >= 0 and not self._clear(places[before], places[at])):
                continue
            came_from[at] = before
            if at >= 0 and self._clear(places[at], end):
                way = []
                while at >= 0:
                    way.append(places[at])
                    at = came_from[at]
                return way[::-1]
            legs = points - places[at]
            touching = (legs * corners[1]).imag * (legs * corners[2]).imag >= -GRAZING_M2
            if at >= 0:
                unreached[at] = False
                touching &= (legs * corners[1, at]).imag * (legs * corners[2, at]).imag >= -GRAZING_M2
            following = np.flatnonzero(touching & unreached)
            further_m = flown_m + np.abs(legs[following])
            for index, leg_m in zip(following.tolist(), further_m.tolist(), strict=True):
                heapq.heappush(waiting, (leg_m + rest_m[index], leg_m, index, at))
        return []

    def _with_fewer_stops(self, way: list[complex]) -> list[complex]:
        """Replace two near corners by the point at which the legs before and after them meet."""
        at = 1
        while at + 2 < len(way):
            before, first, second, after = way[at - 1 : at + 3]
            inward, outward = first - before, after - second
            if abs(second - first) < NEAR_M and inward and 0.01 < abs(cmath.phase(outward / inward)) < math.pi / 2:
                meeting = first + inward * ((second - first) / outward).imag / (inward / outward).imag
                if abs(meeting - first) < NEAR_M and self._clear(before, meeting, after):
                    way[at : at + 2] = [meeting]
                    continue
            at += 1
        return way

    def _clear(self, *points: complex) -> bool:
        return not shapely.intersects(self._walls, shapely.linestrings([(each.imag, each.real) for each in points]))


def in_flying_order(passes: list[Pass], start: complex, pattern: Pattern) -> list[Pass]:
    """Begin each pass at the free end nearest to where the last one ended. A rover skips ends too near to turn to."""
    ends = np.array([each.stops(pattern) for each in passes]).ravel()
    north_m, east_m, ordered = ends.real.astype(np.float32), ends.imag.astype(np.float32), list[Pass]()
    turn_m2 = (2 * pattern.turn_radius_m) ** 2
    for _ in passes:
        away_m2 = np.square(north_m - start.real) + np.square(east_m - start.imag)
        if turn_m2 and ordered:
            away_m2[away_m2 < 0.95 * turn_m2] += 25 * turn_m2
        which, side = divmod(int(away_m2.argmin()), 2)
        ordered.append(passes[which].reversed() if side else passes[which])
        north_m[2 * which : 2 * which + 2], start = np.inf, complex(ends[2 * which + 1 - side])
    return ordered
