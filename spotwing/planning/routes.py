"""The shortest way between two points that stays inside a field and out of its no-spray zones."""

import heapq

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.ground.pose import Points

TOLERANCE_M = 0.01


class Router:
    """A shortest path bends only at corners that jut into the room."""

    def __init__(self, room: shapely.Polygon) -> None:
        self._room = room.buffer(TOLERANCE_M, join_style="mitre")
        shapely.prepare(self._room)
        corners = []
        for ring in shapely.get_rings(shapely.normalize(room)):  # the room is now to the right of every edge
            xy = shapely.get_coordinates(ring)[:-1]
            points = xy[:, 1] + 1j * xy[:, 0]
            turns = (np.roll(points, -1) - points) * (points - np.roll(points, 1)).conj()
            corners.append(points[turns.imag < 0])
        self._corners = np.concatenate(corners)
        self._neighbours: dict[int, NDArray[np.intp]] = {}

    def between(self, start: complex, end: complex) -> list[complex]:
        """Return the corners to turn at."""
        if self._visible(start, np.array([end])).size:
            return []
        corners, last = self._corners, set(self._visible(end, self._corners).tolist())
        came_from: dict[int, int] = {}
        waiting = [
            (abs(corners[at] - start) + abs(end - corners[at]), abs(corners[at] - start), at, -1)
            for at in self._visible(start, corners).tolist()
        ]
        heapq.heapify(waiting)
        while True:  # the room is one piece, so there is a way
            _, flown_m, at, before = heapq.heappop(waiting)
            if came_from.setdefault(at, before) != before:
                continue
            if at in last:
                break
            if at not in self._neighbours:
                self._neighbours[at] = self._visible(corners[at], corners)
            for following in set(self._neighbours[at].tolist()) - came_from.keys():
                further_m = flown_m + abs(corners[following] - corners[at])
                heapq.heappush(waiting, (further_m + abs(end - corners[following]), further_m, following, at))
        path = []
        while at >= 0:
            path.append(complex(corners[at]))
            at = came_from[at]
        return path[::-1]

    def _visible(self, start: complex, ends: Points) -> NDArray[np.intp]:
        lines = np.stack([np.broadcast_to(start, ends.shape), ends], axis=1)
        return np.flatnonzero(shapely.covers(self._room, shapely.linestrings(lines.imag, lines.real)))


def in_flying_order(passes: Points, start: complex) -> Points:
    """Return (passes, 2), each begun at the free end that is nearest to where the last one finished."""
    ends, ordered = passes.ravel().copy(), np.empty_like(passes)
    for index in range(len(passes)):
        which, side = divmod(int(np.abs(ends - start).argmin()), 2)
        ordered[index] = passes[which, side], passes[which, 1 - side]
        ends[2 * which : 2 * which + 2], start = np.inf, ordered[index, 1]
    return ordered
