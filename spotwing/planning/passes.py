"""A pass, and the main passes of a field: straight, side by side, and along only the stretches that need spray."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from edge.ground.pose import Floats, Points
from edge.ground.weed_map import Flags
from spotwing.planning.chords import LINE_M, chords, edges_of, points_of, ranks, split_keys, where
from spotwing.planning.pattern import Pattern

STEP_M = 0.25  # between samples of the ground
MOST_SAMPLES = 150_000  # of a whole field's ground that the main passes leave
STRAY_M = 0.05  # between the boom's end and barred ground, or the outer section would keep closing


class Demand(NamedTuple):
    """What is to be sprayed: all the ground, or what a prescription says."""

    products: int  # how many the rig has
    products_at: Callable[[Points], Flags] | None = None  # a bit for each; None for all the ground


class Pass(NamedTuple):
    first: complex  # where the valves may first open
    last: complex
    before_m: float  # how far the line goes on inside the room, before `first`
    after_m: float
    wet_m2: Floats  # (equal steps, products), if all that may need spray gets it

    @property
    def length_m(self) -> float:
        return abs(self.last - self.first)

    @property
    def heading(self) -> complex:
        return (self.last - self.first) / self.length_m

    def stops(self, pattern: Pattern) -> list[complex]:
        run_up_m = max(pattern.run_up_m, pattern.shortest_m - self.length_m - min(self.before_m, self.after_m))
        before_m, after_m = min(self.before_m, run_up_m), min(self.after_m, run_up_m)
        return [self.first - self.heading * before_m, self.last + self.heading * after_m]

    def reversed(self) -> "Pass":
        return Pass(self.last, self.first, self.after_m, self.before_m, self.wet_m2[::-1])

    def part(self, from_m: float, to_m: float) -> "Pass":
        old_m = np.linspace(0, self.length_m, len(self.wet_m2) + 1)
        new_m = np.linspace(from_m, to_m, math.ceil(len(self.wet_m2) * (to_m - from_m) / self.length_m) + 1)
        wet_m2 = np.diff([np.interp(new_m, old_m, np.r_[0, own.cumsum()]) for own in self.wet_m2.T]).T
        first, last = (self.first + self.heading * along_m for along_m in (from_m, to_m))
        return Pass(first, last, self.before_m + from_m, self.after_m + self.length_m - to_m, wet_m2)


class Leftover(NamedTuple):
    """Ground that needs spray and that no pass covers yet, as samples."""

    points: Points
    each_m2: float

    @property
    def area_m2(self) -> float:
        return len(self.points) * self.each_m2


def longest_side(area: BaseGeometry) -> complex:
    """Return the direction of the longest side, unless the field is plainly longer another way."""
    field = max(shapely.get_parts(area), key=shapely.area)
    corners = points_of(field.exterior.simplify(0.5))
    with np.errstate(all="ignore"):  # GEOS divides by zero on sides that run due north
        outlines = (corners, points_of(shapely.oriented_envelope(field)))
    side, length = (complex(max(np.diff(outline), key=abs)) for outline in outlines)
    widths_m = [np.ptp((points_of(field.exterior) * abs(each) / each).imag) for each in (side or length, length)]
    chosen = side if side and widths_m[0] <= 1.25 * widths_m[1] else length
    return chosen / abs(chosen)


def main_passes(
    field: shapely.Polygon,
    wanted: BaseGeometry,
    rooms: list[shapely.Polygon],
    heading: complex,
    pattern: Pattern,
    demand: Demand,
) -> tuple[list[list[Pass]], float, Leftover]:
    """Return the passes in each room, the `wanted` area that needs spray, and what they leave of it.

    A section sprays only where both its edges are in the field, and the vehicle is at speed.
    """
    edges, wanted_edges, spacing_m = edges_of(field) / heading, edges_of(wanted) / heading, pattern.spacing_m
    lanes_m, flown = _lanes(edges.imag, wanted_edges.imag, pattern)
    # The ground is reckoned along thin rows, each of which belongs to one section of one lane.
    count = 2 * pattern.sections
    offsets_m, row_m = ((np.arange(count) + 0.5) / count - 0.5) * spacing_m, spacing_m / count
    sections = np.searchsorted(pattern.section_edges_m, offsets_m)
    rows_m = (lanes_m[:, None] + offsets_m).ravel()
    ground = left = chords(wanted_edges, rows_m)
    sides = [_along_rows(edges, lanes_m, pattern.section_edges_m[sections - side]) for side in (0, 1)]

    passes: list[list[Pass]] = [[] for _ in rooms]
    covered_m2 = 0.0
    for room, own in zip(rooms, passes, strict=True):
        ways = chords(edges_of(room) / heading, lanes_m)
        ways = ways[(ways[:, 1] - ways[:, 0] >= pattern.shortest_m) & flown[split_keys(ways[:, 0])[0]]]
        lanes, ways_m = split_keys(ways)
        at_speed = (lanes[:, None] * count + np.arange(count)[:, None]) * LINE_M + ways_m[:, None]
        covered = where([left, *sides, (at_speed + np.array([1, -1]) * pattern.dry_m).reshape(-1, 2)])
        left = where([left], covered)
        rows, covered_m = split_keys(covered)
        owners = np.searchsorted(ways[:, 0], rows[:, 0] // count * LINE_M + covered_m[:, 0]) - 1
        firsts_m, lasts_m = np.full(len(ways), np.inf), np.full(len(ways), -np.inf)
        np.minimum.at(firsts_m, owners, covered_m[:, 0])
        np.maximum.at(lasts_m, owners, covered_m[:, 1])
        areas_m2 = row_m * np.bincount(owners, covered_m[:, 1] - covered_m[:, 0], len(ways))
        for index in np.flatnonzero(lasts_m - firsts_m > STEP_M).tolist():
            from_m, to_m, right_m = float(firsts_m[index]), float(lasts_m[index]), float(lanes_m[lanes[index, 0]])
            first, last = complex(from_m, right_m) * heading, complex(to_m, right_m) * heading
            wet_m2 = np.full((1, demand.products), areas_m2[index])
            whole = Pass(first, last, from_m - float(ways_m[index, 0]), float(ways_m[index, 1]) - to_m, wet_m2)
            for stretch, area_m2 in needed_parts(whole, pattern, demand):
                own.append(stretch)
                covered_m2 += area_m2
    leftover = _samples(left, rows_m, row_m, heading, demand)
    whole_m2 = covered_m2 + leftover.area_m2 if demand.products_at else row_m * float(np.diff(ground).sum())
    return passes, whole_m2, leftover


def needed_parts(whole: Pass, pattern: Pattern, demand: Demand) -> Iterator[tuple[Pass, float]]:
    """Yield the parts of a pass that cross ground which needs spray, each with the area of that ground."""
    if demand.products_at is None:
        yield whole, float(whole.wet_m2[:, 0].sum())
        return
    steps, section_m = math.ceil(whole.length_m / STEP_M), 2 * pattern.half_m / pattern.sections
    step_m, across = whole.length_m / steps, math.ceil(section_m / STEP_M) + 1
    rights_m = pattern.section_edges_m[:-1, None] + section_m * (np.arange(across) + 0.5) / across
    along_m = (np.arange(steps) + 0.5) * step_m
    products = demand.products_at(whole.first + whole.heading * (along_m + 1j * rights_m[..., None]))
    needed = np.flatnonzero(products.any(axis=(0, 1)))
    breaks = np.flatnonzero(np.diff(needed) * step_m > pattern.longest_gap_m) + 1
    for run in np.split(needed, breaks) if needed.size else ():
        start, end = max(int(run[0]) - 1, 0), min(int(run[-1]) + 2, steps)
        opened = np.bitwise_or.reduce(products[..., start:end], axis=1)
        opened[:, 1:] |= opened[:, :-1].copy()  # for the margins before and after a patch
        wet_m2 = (opened[..., None] >> np.arange(demand.products) & 1).sum(axis=0) * section_m * step_m
        area_m2 = np.count_nonzero(products[..., start:end]) * step_m * pattern.spacing_m / rights_m.size
        yield whole.part(start * step_m, end * step_m)._replace(wet_m2=wet_m2), float(area_m2)


def _lanes(field_m: Floats, wanted_m: Floats, pattern: Pattern) -> tuple[Floats, NDArray[np.bool_]]:
    """Return lanes across all that is wanted, and which to fly. One that overhangs the field is left to a headland."""
    inset_m, spacing_m = pattern.half_m + STRAY_M, pattern.spacing_m
    low_m, high_m = field_m.min() + inset_m, field_m.max() - inset_m
    count = max(math.ceil(np.ptp(wanted_m) / spacing_m - 0.01), 1)
    centred_m = (wanted_m.min() + wanted_m.max() - (count - 1) * spacing_m) / 2
    first_m = max(centred_m, low_m) if low_m < high_m else (low_m + high_m) / 2
    lanes_m = first_m + spacing_m * np.arange(-1, count + 1)
    return lanes_m, (lanes_m >= first_m) & (lanes_m <= max(high_m + STRAY_M / 2, first_m))


def _along_rows(edges: Points, lanes_m: Floats, offsets_m: Floats) -> Floats:
    """Return the chords at each offset from each lane, keyed by row. Where lanes overlap, these lines do not rise."""
    found = []
    for index, offset_m in enumerate(offsets_m):
        lanes, along_m = split_keys(chords(edges, lanes_m + offset_m))
        found.append((lanes * len(offsets_m) + index) * LINE_M + along_m)
    return np.concatenate(found)


def _samples(stretches: Floats, rows_m: Floats, row_m: float, heading: complex, demand: Demand) -> Leftover:
    rows, ends_m = split_keys(stretches)
    step_m = STEP_M if demand.products_at else max(STEP_M, float(np.diff(ends_m).sum()) / MOST_SAMPLES)
    phases = rows[:, 0] * 0.618 % 1  # so that samples of neighbouring rows do not line up
    first, last = np.ceil(ends_m / step_m - phases[:, None]).astype(np.int64).T
    owners = np.repeat(np.arange(len(rows)), last - first)
    along_m = (first[owners] + ranks(last - first) + phases[owners]) * step_m
    points = (along_m + 1j * rows_m[rows[owners, 0]]) * heading
    return Leftover(points[demand.products_at(points) != 0] if demand.products_at else points, step_m * row_m)
