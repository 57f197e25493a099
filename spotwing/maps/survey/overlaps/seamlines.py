"""Which part of each photo to class. Overlapping photos leave ground to the one that looked straightest down on it."""

import math
from collections.abc import Sequence

import numpy as np

from edge.ground.grid import Grid, Indices
from edge.ground.pose import Floats
from edge.ground.projection import View
from edge.vision.evidence import Region
from spotwing.maps.survey.shots import footprint

STEPS_ACROSS = 60
MOST_STEPS = 1000


def regions_to_scan(views: Sequence[View], error_m: float, pad: bool = True) -> list[Region | None]:
    """Return a rectangle of each picture. They overlap by the position error, so no weed falls between two.

    Without `pad`, each holds only the middles of its cells: the least that must have been scanned.
    """
    if not views:
        return []
    step_m = float(np.median([view.pose.above_ground_m * view.lens.width_px / view.lens.focal_px for view in views]))
    step_m /= STEPS_ACROSS
    best = Grid(np.float32)  # 1 / (1 + distance from the nearest camera that shows all of the cell)
    bounds = [np.nan_to_num(footprint(view).bounds) for view in views]
    for view, box in zip(views, bounds, strict=True):
        rows, columns, away_m, _, _, inset = _cells(view, box, step_m)
        whole = inset > 0.75 + 2 * error_m / step_m
        rows, columns = rows[whole], columns[whole]
        best.write(rows, columns, np.maximum(best.read(rows, columns), 1 / (1 + away_m[whole])))
    return [
        _own_region(view, box, best, step_m, pad * (step_m + error_m)) for view, box in zip(views, bounds, strict=True)
    ]


def _own_region(view: View, bounds: Floats, best: Grid, step_m: float, pad_m: float) -> Region | None:
    rows, columns, away_m, x, y, inset = _cells(view, bounds, step_m)
    lens = view.lens
    if not rows.size:
        return Region(0, 0, lens.width_px, lens.height_px)
    own = (inset > -0.75) & (best.read(rows, columns) * (1 + away_m) <= 1 + 1e-6)
    if not own.any():
        return None
    pad_px = pad_m * lens.focal_px / view.pose.above_ground_m
    return Region(
        max(math.floor(x[own].min() - pad_px), 0),
        max(math.floor(y[own].min() - pad_px), 0),
        min(math.ceil(x[own].max() + pad_px), lens.width_px),
        min(math.ceil(y[own].max() + pad_px), lens.height_px),
    )


def _cells(view: View, bounds: Floats, step_m: float) -> tuple[Indices, Indices, Floats, Floats, Floats, Floats]:
    """Return the cells around a footprint, their distance from the camera, pixels, and steps inside the picture."""
    west, south, east, north = (np.floor(bounds / step_m) + np.array([-1, -1, 2, 2])).astype(int).tolist()
    if max(north - south, east - west) > MOST_STEPS:
        north, east = south, west
    rows, columns = np.mgrid[south:north, west:east].reshape(2, -1)
    points = np.asarray((rows + 0.5 + 1j * (columns + 0.5)) * step_m, complex)
    x, y = view.to_pixels(points)
    inset_px = np.minimum(np.minimum(x, view.lens.width_px - x), np.minimum(y, view.lens.height_px - y))
    away_m = np.hypot(np.abs(points - view.pose.place), view.pose.above_ground_m)
    return rows, columns, away_m, x, y, inset_px * view.pose.above_ground_m / (view.lens.focal_px * step_m)
