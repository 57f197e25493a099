"""Straight passes, one boom apart, along only the stretches that hold weeds."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.class_names import class_bits
from edge.errors import InputError
from edge.ground.pose import Points
from edge.rig.schema import Rig
from spotwing.maps.ground import STATE_BITS
from spotwing.maps.prescription import PrescriptionGrid

RUN_UP_S = 1.5  # flown on each side of a patch, to come up to speed and turn to face along the pass
JOIN_S = 4.0  # a shorter gap is flown through, since stopping and starting take as long


def weed_points(orders: PrescriptionGrid, rig: Rig) -> Points:
    """Return the centres of the cells that the rig has a product for, from south to north."""
    bits = class_bits((name for product in rig.products for name in product.classes), orders.classes)
    found = []
    for tile, codes in orders.pieces():
        rows, columns = np.nonzero(codes >> STATE_BITS & bits)
        points = (tile.row + rows + 0.5 + 1j * (tile.column + columns + 0.5)) * orders.cell_m
        found.append(points.astype(np.complex64))
    return np.sort(np.concatenate(found))


def points_inside(area: shapely.Polygon, points: Points) -> Points:
    """`points` run from south to north, so that one field of many costs only its own rows."""
    _, south, _, north = area.bounds
    band = points[slice(*np.searchsorted(points, np.array([south, north], points.dtype)))]
    return band[shapely.contains_xy(area, band.imag, band.real)]


def plan_passes(weeds: Points, cell_m: float, rig: Rig, room: shapely.Polygon) -> tuple[Points, float]:
    """Return (passes, 2) ends inside `room`, and the share of the weed cells that they go over."""
    width_m = _width_m(rig)
    heading = _heading(room)
    local = weeds * np.complex64(heading.conjugate())  # along the passes, and to their right
    low_m, high_m = float(local.imag.min()) - cell_m / 2, float(local.imag.max()) + cell_m / 2
    first_m = (low_m + high_m - width_m * math.ceil((high_m - low_m) / width_m)) / 2
    # A cell may be wider than the boom, or lie across two lanes.
    offsets_m = np.linspace(-0.4, 0.4, 2 + int(cell_m / width_m)) * cell_m
    spots = np.unique(np.concatenate([_spots(local, float(offset_m) - first_m, width_m) for offset_m in offsets_m]))

    speed_m_s = rig.vehicle.speed_m_s
    spare_m = RUN_UP_S * speed_m_s + abs(rig.boom.forward_m) + cell_m / 2
    gaps = (np.diff(spots.real) > 0) | (np.diff(spots.imag) > 2 * spare_m + JOIN_S * speed_m_s)
    passes, lanes = [], []
    for stretch in np.split(spots, np.flatnonzero(gaps) + 1):
        right_m, along_m = first_m + (float(stretch[0].real) + 0.5) * width_m, stretch.imag + 0.5
        ends = (np.array([along_m[0] - spare_m, along_m[-1] + spare_m]) + 1j * right_m) * heading
        for part in shapely.get_parts(shapely.LineString(np.column_stack([ends.imag, ends.real])).intersection(room)):
            if part.length:
                xy = shapely.get_coordinates(part)[[0, -1]]
                ends = xy[:, 1] + 1j * xy[:, 0]
                from_m, to_m = np.sort((ends / heading).real)
                if ((along_m >= from_m - 0.5) & (along_m <= to_m + 0.5)).any():
                    passes.append(ends)
                    lanes.append((stretch[0].real + 1j * from_m, stretch[0].real + 1j * to_m))
    # Complex numbers sort by lane and then along it, so a cell is covered if an odd number of ends come before it.
    places = np.floor((local.imag - first_m) / width_m) + 1j * local.real
    covered = np.searchsorted(np.sort(np.array(lanes, np.complex64).ravel()), places) % 2
    return np.array(passes, complex).reshape(-1, 2), float(covered.mean())


def _spots(local: Points, offset_m: float, width_m: float) -> NDArray[np.complex64]:
    """Return each lane + 1j * whole metres along it that holds a weed."""
    return np.unique(np.floor((local.imag + offset_m) / width_m) + 1j * np.floor(local.real))


def _width_m(rig: Rig) -> float:
    """Return the strip that every product reaches, whichever way the vehicle goes."""
    half_m = math.inf
    for product in rig.products:
        own = [section for section in rig.boom.sections if section.output in product.outputs]
        half_m = min(half_m, -min(section.left_m for section in own), max(section.right_m for section in own))
    if half_m <= 0:
        raise InputError("boom.sections: a mission needs each product on both sides of the vehicle's middle.")
    return 2 * half_m  # with any overlap, one pass's spray would bar the whole outer section of the next


def _heading(room: shapely.Polygon) -> complex:
    """Return the direction of the field's longer side."""
    with np.errstate(all="ignore"):  # GEOS divides by zero on sides that run due north
        sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(room))[:3], axis=0)
    east, north = sides[np.hypot(*sides.T).argmax()]
    return complex(north, east) / math.hypot(north, east)
