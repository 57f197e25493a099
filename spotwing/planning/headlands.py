"""Passes along a field's edges and round its zones, over the ground on which the main passes start and brake."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from edge.ground.pose import Floats, Points
from spotwing.planning.chords import edges_of, points_of
from spotwing.planning.passes import STEP_M, STRAY_M, Demand, Leftover, Pass, needed_parts
from spotwing.planning.pattern import Pattern

STRAIGHT_M = 0.3  # an edge that bends by less is one side
SIDES_AT_ONCE = 24
LEAST_WORTH = 0.02  # of a main pass's area a second; a pass that covers less new ground is left out


def headland_passes(
    field: shapely.Polygon, room: shapely.Polygon, leftover: Leftover, pattern: Pattern, demand: Demand
) -> tuple[list[Pass], Leftover]:
    """Return the passes, and what is still left. Each time, the pass that covers most of what is left is taken."""
    points, walls = np.sort(leftover.points), edges_of(room)
    lows, highs = _boxes(walls)
    left = np.ones(len(points), np.bool_)
    laps = math.ceil((pattern.dry_m + pattern.half_m) / pattern.spacing_m)
    insets_m = pattern.half_m + STRAY_M + pattern.spacing_m * np.arange(laps)
    reach_m = 3 * pattern.dry_m + insets_m[-1]  # of a pass, beyond the ends of its side
    least_m2_s = 0.0 if demand.products_at else LEAST_WORTH * pattern.spacing_m * pattern.speed_m_s
    passes = []
    for sides in _sides(field):
        low, high = (corner[0] for corner in _boxes(sides.reshape(1, -1)))
        around_m = reach_m + pattern.run_up_m + insets_m[-1]
        near = ((lows <= high + around_m) & (highs >= low - around_m)).all(axis=1)
        band = np.arange(*np.searchsorted(points, [low[0] - reach_m, high[0] + reach_m]))
        band = band[left[band] & (points[band].imag >= low[1] - reach_m) & (points[band].imag <= high[1] + reach_m)]
        if not band.size:
            continue
        origins, headings, ways_m = _ways(sides, insets_m, reach_m + pattern.run_up_m, walls[near], room)
        spans_m = ways_m + np.array([1, -1]) * pattern.dry_m
        under = _under(points[band], origins, headings, spans_m, pattern.half_m)
        gains = under.sum(axis=1) * (ways_m[:, 1] - ways_m[:, 0] >= pattern.shortest_m)
        while gains.size and gains[best := int(gains.argmax())] * leftover.each_m2 > least_m2_s * 2 * pattern.stop_s:
            origin, heading, (from_m, to_m) = complex(origins[best]), complex(headings[best]), ways_m[best].tolist()
            found = np.flatnonzero(under[best] & left[band])
            local = (points[band[found]] - origin) / heading
            order = np.flatnonzero(_section_inside(local, origin, heading, field, pattern))
            order = order[local.real[order].argsort()]
            gains[best] = 0
            for run in np.split(order, np.flatnonzero(np.diff(local.real[order]) > pattern.longest_gap_m) + 1):
                if not run.size:
                    continue
                first_m = max(float(local.real[run[0]]) - 2 * STEP_M, from_m + pattern.dry_m)
                last_m = min(float(local.real[run[-1]]) + 2 * STEP_M, to_m - pattern.dry_m)
                area_m2 = len(run) * leftover.each_m2
                if area_m2 > least_m2_s * ((last_m - first_m) / pattern.speed_m_s + 2 * pattern.stop_s):
                    ends = origin + heading * first_m, origin + heading * last_m
                    whole = Pass(*ends, first_m - from_m, to_m - last_m, np.full((1, demand.products), area_m2))
                    passes += [part for part, _ in needed_parts(whole, pattern, demand)]
                    left[band[found[run]]] = False
                    gains -= under[:, found[run]].sum(axis=1)
    return passes, leftover._replace(points=points[left])


def _sides(field: shapely.Polygon) -> Iterator[Points]:
    """Yield (sides, 2) for neighbouring sides at a time. Each has the field to its right, and is nowhere outside it."""
    for ring in shapely.get_rings(shapely.normalize(field)):
        points = points_of(ring)
        kept = np.flatnonzero(np.isin(points, points_of(shapely.LineString(ring).simplify(STRAIGHT_M))))
        sides, owners = np.column_stack([points[kept[:-1]], points[kept[1:]]]), np.repeat(kept[:-1], np.diff(kept))
        if len(sides) > 1 and (lengths_m := np.abs(sides[:, 1] - sides[:, 0])).all():
            headings = (sides[:, 1] - sides[:, 0]) / lengths_m
            bulges_m = ((points[:-1] - points[owners]) / np.repeat(headings, np.diff(kept))).imag
            sides += (1j * headings * np.maximum.reduceat(bulges_m, kept[:-1]))[:, None]
            yield from np.array_split(sides, math.ceil(len(sides) / SIDES_AT_ONCE))


def _ways(
    sides: Points, insets_m: Floats, reach_m: float, walls: Points, room: shapely.Polygon
) -> tuple[Points, Points, Floats]:
    """Return the stretches of the lines beside these sides that are in the room: origins, headings and (ways, 2)."""
    lengths_m = np.abs(sides[:, 1] - sides[:, 0])
    headings = (sides[:, 1] - sides[:, 0]) / lengths_m
    origins = (sides[:, :1] + 1j * headings[:, None] * insets_m).ravel()
    headings, ends_m = headings.repeat(len(insets_m)), lengths_m.repeat(len(insets_m))[:, None] + reach_m
    starts, ends = ((wall - origins[:, None]) * headings.conj()[:, None] for wall in walls.T)
    crossed = (starts.imag < 0) != (ends.imag < 0)
    along_m = starts.real - starts.imag * (ends - starts).real / np.where(crossed, (ends - starts).imag, 1.0)
    cuts_m = np.where(crossed, along_m, np.inf).clip(-reach_m, ends_m)
    cuts_m = np.sort(np.hstack([np.full_like(ends_m, -reach_m), cuts_m, ends_m]), axis=1)
    lines, at = np.nonzero(np.diff(cuts_m, axis=1) > STEP_M)
    ways_m = np.column_stack([cuts_m[lines, at], cuts_m[lines, at + 1]])
    middles = origins[lines] + headings[lines] * ways_m.mean(axis=1)
    inside = shapely.contains_xy(room, middles.imag, middles.real)
    return origins[lines[inside]], headings[lines[inside]], ways_m[inside]


def _under(points: Points, origins: Points, headings: Points, spans_m: Floats, half_m: float) -> np.ndarray:
    """Return (ways, points): whether the boom passes over each."""
    local = (points - points[0]).astype(np.complex64) * headings.conj().astype(np.complex64)[:, None]
    local -= ((origins - points[0]) / headings).astype(np.complex64)[:, None]
    spans_m = (spans_m + np.array([1e-3, -1e-3])).astype(np.float32)
    return (np.abs(local.imag) < half_m - 1e-3) & (local.real > spans_m[:, :1]) & (local.real < spans_m[:, 1:])


def _section_inside(
    local: Points, origin: complex, heading: complex, field: shapely.Polygon, pattern: Pattern
) -> np.ndarray:
    """Return whether both edges of the section over each point are in the field, as the flight needs them to be."""
    edges_m = pattern.section_edges_m
    sections = np.searchsorted(edges_m, local.imag).clip(1, pattern.sections)
    edges = origin + heading * (local.real + 1j * edges_m[[sections - 1, sections]])
    return shapely.contains_xy(field, edges.imag, edges.real).all(axis=0)


def _boxes(points: Points) -> tuple[Floats, Floats]:
    """Return the least and the greatest north and east of each row."""
    both = np.stack([points.real, points.imag], axis=-1)
    return both.min(axis=1), both.max(axis=1)
