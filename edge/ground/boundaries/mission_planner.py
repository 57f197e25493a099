"""Mission Planner's and MAVProxy's polygons and fences: tables of numbers, with latitude first."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.errors import InputError
from edge.files import read_text
from edge.ground.boundaries.features import LARGEST_MB, Feature, fence_circle

# By MAV_CMD_NAV_FENCE_...: whether the vehicle must stay inside.
VERTICES, CIRCLES = {5001: True, 5002: False}, {5003: True, 5004: False}
COMMAND, SIZE, LATITUDE, LONGITUDE = 3, 4, 8, 9  # columns of a waypoint file; the size is a count or a radius


def table_features(path: Path) -> Iterator[Feature]:
    lines = [line.partition("#")[0].replace(";", " ").strip() for line in read_text(path, LARGEST_MB).splitlines()]
    lines = [text for line in lines if (text := _without_commas(line))]
    if lines and lines[0].startswith("QGC WPL"):
        yield from _fences(path, _table(path, lines[1:], 12, "a waypoint of 12 numbers"))
    elif lines:
        places = _table(path, lines, 2, "a latitude and a longitude")[:, ::-1]
        # A fence starts with the point to return to, and ends with its first corner.
        fence = path.suffix.lower() == ".fen" or (len(places) > 4 and (places[1] == places[-1]).all())
        corners = places[1:] if fence and (places[0] != places[-1]).any() else places
        yield Feature("the fence" if fence else "the polygon", _polygon(path, corners), included=fence or None)


def _without_commas(line: str) -> str:
    """Numbers are written in the computer's own way, so a comma is the decimal mark where there is no point."""
    return line.replace(",", " " if "." in line or len(line.split()) == 1 else ".").strip()


def _table(path: Path, lines: list[str], columns: int, row: str) -> NDArray[np.float64]:
    try:
        table = np.loadtxt(lines, ndmin=2) if lines else np.zeros((0, columns))
        if table.shape[1] != columns or not np.isfinite(table).all():
            raise ValueError(f"the first is {lines[0][:60]!r}")
    except ValueError as error:
        raise InputError(f"{path}: each line must be {row}, but {str(error).partition(';')[0].rstrip('.')}.") from error
    return table


def _fences(path: Path, items: NDArray[np.float64]) -> Iterator[Feature]:
    if not np.isin(items[:, COMMAND], [*VERTICES, *CIRCLES]).any():
        raise InputError(f"{path}: holds waypoints, but no fence. In Mission Planner, choose FENCE and save again.")
    at = 0
    while at < len(items):
        command, size, count = int(items[at, COMMAND]), items[at, SIZE], 1
        if command in CIRCLES:
            centre = items[at, LATITUDE], items[at, LONGITUDE]
            yield fence_circle(path, f"the fence circle at item {at}", centre, size, CIRCLES[command])
        elif command in VERTICES:
            count = max(int(size), 1)
            corners = items[at : at + count]
            if len(corners) != size or (corners[:, [COMMAND, SIZE]] != (command, size)).any():
                raise InputError(f"{path}: the fence at item {at} lacks some of its {size:g} corners. Save it again.")
            shape = _polygon(path, corners[:, [LONGITUDE, LATITUDE]])
            yield Feature(f"the fence at item {at}", shape, included=VERTICES[command])
        at += count


def _polygon(path: Path, corners: NDArray[np.float64]) -> shapely.Polygon:
    if len(np.unique(corners, axis=0)) < 3:
        raise InputError(f"{path}: has an outline of fewer than three corners. Draw it again.")
    return shapely.Polygon(corners)
