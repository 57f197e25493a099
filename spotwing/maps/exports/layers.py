"""Cells as polygons with named values, a tile at a time so that memory does not grow with the field."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import rasterio.features
import shapely
from numpy.typing import NDArray

from edge.ground.grid import Grid
from edge.ground.local_frame import LocalFrame
from edge.ground.projection import View
from edge.rig.prescription import ZoneState, class_list
from edge.spray.causes import REASONS
from models.training.progress import Progress
from spotwing.maps.ground import STATE_BITS, Cells, CellState, CellWindow, GroundMap
from spotwing.maps.prescription import ZONE_STATES, PrescriptionGrid
from spotwing.maps.survey.shots import footprint

DECIMALS = 8  # of a degree: a millimetre
PRODUCT_BITS = 8
STATE_MASK = (1 << STATE_BITS) - 1
COLOURS = {
    "not seen": (120, 120, 120),
    "clean": (170, 210, 160),
    "no spray": (240, 200, 60),
    "left alone": (240, 200, 60),
    "unknown": (60, 60, 60),
    "sprayed": (40, 110, 220),
    "planned": (140, 90, 200),
    "missed": (220, 40, 40),
    "weed": (220, 40, 40),
}

Values = dict[str, str | float | None]  # a number that is not known is None


@dataclass(frozen=True)
class Batch:
    """Polygons, x longitude and y latitude, that share their values."""

    polygons: NDArray[np.object_]
    values: Values

    @cached_property
    def geojson(self) -> list[str]:
        """Each polygon's text. Printing the numbers is most of the cost of a file, so formats share it."""
        return shapely.to_geojson(self.polygons).tolist()


def state_name(state: int, ground: GroundMap) -> str:
    """A survey sprays nothing, so it misses nothing."""
    return (
        "weed" if state == CellState.MISSED and not ground.products else CellState(state).name.lower().replace("_", " ")
    )


def weed_layer(ground: GroundMap, progress: Progress) -> Iterator[Batch]:
    def values(code: int) -> Values:
        return {"state": state_name(code & STATE_MASK, ground), "class": _named(code, ground.classes)}

    tiles = list(ground.tiles())
    pieces = (
        (tile, _coded(ground.states(tile), ground.weeds.rectangle(*tile)))
        for tile in progress(tiles, "Writing", len(tiles))
    )
    return _traced(pieces, ground.local_frame, ground.cell_m, values, keep_zero=False)


def applied_layer(ground: GroundMap, planned: Grid | None = None, causes: Grid | None = None) -> Iterator[Batch]:
    """Given a dry run's `planned` spray, show that in place of the real one, and under its own name."""

    def values(code: int) -> Values:
        state = state_name(code & STATE_MASK, ground)
        products = _named(code, [product.name for product in ground.products])
        reason = REASONS[code >> STATE_BITS + PRODUCT_BITS]
        state = "planned" if planned and state == "sprayed" else state
        return {"state": state, "product": products, "cause": reason.value if reason else ""}

    def codes(tile: CellWindow) -> Cells:
        reasons = causes.rectangle(*tile).astype(np.int32) << PRODUCT_BITS if causes else 0
        return _coded(ground.states(tile, wetted=wetted), wetted.rectangle(*tile) | reasons)

    wetted = planned or ground.wetted
    pieces = ((tile, codes(tile)) for tile in ground.tiles())
    return _traced(pieces, ground.local_frame, ground.cell_m, values, keep_zero=False)


def prescription_layer(grid: PrescriptionGrid, rate_l_ha: float | None, crop: str) -> Iterator[Batch]:
    def values(code: int) -> Values:
        state = ZONE_STATES[code & STATE_MASK]
        rate = rate_l_ha if state is ZoneState.WEED else 0.0
        return {"state": state.value, "class": _named(code, grid.classes), "rate_l_ha": rate, "crop": crop}

    return _traced(grid.pieces(), grid.local_frame, grid.cell_m, values, keep_zero=True)


def footprint_layer(local_frame: LocalFrame, views: Iterable[tuple[str, View]]) -> Iterator[Batch]:
    for name, view in views:
        whole = (0, 0, view.lens.width_px, view.lens.height_px)
        values: Values = {
            "photo": name,
            "height_m": round(view.pose.above_ground_m, 2),
            "gsd_mm": round(view.gsd_mm(whole), 2),
        }
        yield Batch(in_degrees(np.array([footprint(view)]), local_frame), values)


def in_degrees(polygons: NDArray[np.object_], local_frame: LocalFrame) -> NDArray[np.object_]:
    """Return polygons rounded, and anticlockwise as GeoJSON and KML want them."""
    turned = shapely.reverse(shapely.normalize(local_frame.shape_in_degrees(polygons)))
    return shapely.transform(turned, lambda xy: xy.round(DECIMALS))


def _coded(states: Cells, bits: Cells) -> Cells:
    return bits.astype(np.int32) << STATE_BITS | states


def _named(code: int, names: Sequence[str]) -> str:
    return class_list([name for index, name in enumerate(names) if code >> STATE_BITS + index & 1])


def _traced(
    pieces: Iterable[tuple[CellWindow, Cells]],
    local_frame: LocalFrame,
    cell_m: float,
    values: Callable[[int], Values],
    keep_zero: bool,
) -> Iterator[Batch]:
    for window, codes in pieces:
        if keep_zero or codes.any():
            polygons, found = _outlines(window, codes, cell_m, keep_zero)
            polygons = in_degrees(polygons, local_frame)
            for code in np.unique(found).tolist():
                yield Batch(polygons[found == code], values(code))


def _outlines(window: CellWindow, codes: Cells, cell_m: float, keep_zero: bool) -> tuple[NDArray[np.object_], Cells]:
    """Return a polygon in metres for each patch of equal codes, and its code."""
    places: list[float] = []
    ring_ends, polygon_ends, found = [0], [0], []
    for shape, code in rasterio.features.shapes(codes.astype(np.int32), None if keep_zero else codes != 0, 4):
        for ring in shape["coordinates"]:
            places += chain.from_iterable(ring)
            ring_ends.append(len(places) // 2)
        polygon_ends.append(len(ring_ends) - 1)
        found.append(int(code))
    xy, offsets = np.fromiter(places, float).reshape(-1, 2), (np.array(ring_ends), np.array(polygon_ends))
    metres = (xy + np.array([window.column, window.row])) * cell_m
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, metres, offsets)
    # Some versions of GDAL let an outline touch itself at a corner, which other software refuses.
    # Looking for a corner that comes twice costs a tenth of testing validity.
    rings = np.repeat(np.arange(len(ring_ends) - 1), np.diff(ring_ends))
    corners = (window.height + 1) * (window.width + 1)
    keys = np.sort(np.delete(rings * corners + (xy[:, 1] * (window.width + 1) + xy[:, 0]).astype(int), ring_ends[:-1]))
    touching = np.unique(np.searchsorted(polygon_ends, keys[1:][np.diff(keys) == 0] // corners, "right") - 1)
    parts, owners = shapely.get_parts(shapely.buffer(polygons[touching], 0), return_index=True)
    return np.r_[np.delete(polygons, touching), parts], np.r_[
        np.delete(found, touching), np.take(found, touching[owners])
    ]
