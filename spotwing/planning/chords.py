"""Where parallel lines lie inside a polygon. A key is a line's number times LINE_M, plus the distance along it."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.ground.grid import Indices
from edge.ground.pose import Floats, Points

LINE_M = 2.0**17  # more than twice any distance from the chart's origin


def points_of(shape: BaseGeometry) -> Points:
    east_m, north_m = shapely.get_coordinates(shape).T
    return north_m + 1j * east_m


def line_through(points: Points | list[complex]) -> shapely.LineString:
    return shapely.LineString(np.column_stack([np.imag(points), np.real(points)]))


def edges_of(shape: BaseGeometry) -> Points:
    """Return (edges, 2): the two ends of every edge of every ring."""
    xy, rings = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(shape)), return_index=True)
    points, starts = xy[:, 1] + 1j * xy[:, 0], np.flatnonzero(rings[1:] == rings[:-1])
    return np.column_stack([points[starts], points[starts + 1]])


def chords(edges: Points, rights_m: Floats) -> Floats:
    """Return (chords, 2) keys, in order, for lines that run along the real axis at these rising imaginary parts."""
    first, last = np.searchsorted(rights_m, np.sort(edges.imag, axis=1)).T
    crossed = np.repeat(np.arange(len(edges)), last - first)
    lines, (starts, ends) = first[crossed] + ranks(last - first), edges[crossed].T
    along_m = starts.real + (rights_m[lines] - starts.imag) * (ends - starts).real / (ends - starts).imag
    return np.sort(lines * LINE_M + along_m).reshape(-1, 2)


def where(inside: list[Floats], outside: Floats | None = None) -> Floats:
    """Return the stretches that lie in all of `inside` and not in `outside`. Each is (stretches, 2) keys."""
    sets = [*inside, *([] if outside is None else [outside[:, ::-1]])]
    keys = np.concatenate(sets).ravel()
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.where(order % 2, -1, 1).cumsum() == len(inside))
    stretches = np.column_stack([keys[order[starts]], keys[order[starts + 1]]])
    return stretches[stretches[:, 1] - stretches[:, 0] > 1e-3]


def split_keys(keys: Floats) -> tuple[Indices, Floats]:
    """Return the lines, and the distances along them."""
    lines = np.round(keys / LINE_M).astype(np.int64)
    return lines, keys - lines * LINE_M


def ranks(counts: Indices) -> Indices:
    """Return 0, 1, … up to each count, end to end."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
