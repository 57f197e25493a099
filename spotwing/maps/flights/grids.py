"""A flight's cells as the grids that the exports read."""

from collections.abc import Iterable

import numpy as np

from edge.ground.cell_set import CellSet
from edge.ground.grid import Grid
from edge.ground.weed_map import LOOKED, SEEN
from edge.spray.causes import CODES
from spotwing.maps.flights.flight_map import FlightMap
from spotwing.maps.ground import BARRED, PASSED, UNKNOWN, GroundMap


def ground_map(flight: FlightMap) -> GroundMap:
    """Its `wetted` comes from confirmed outputs alone."""
    ground, found = GroundMap(flight.local_frame, flight.cell_m, flight.classes, flight.rig.products), flight.findings
    weeds = CellSet.union(found.weeds.values())
    for bit, cells in (
        (LOOKED, found.looked),
        (SEEN, found.seen),
        (PASSED, flight.passed | CellSet.union(flight.wetted)),
        (BARRED, weeds - flight.permitted(weeds)),
        (UNKNOWN, found.looked if flight.ticks.treated_lost else flight.unknown if flight.header.wet else CellSet()),
    ):
        cells.paint(ground.sight, bit)
    paint_bits(found.weeds.values(), ground.weeds)
    paint_bits(flight.wetted, ground.wetted)
    paint_bits(flight.earlier, ground.earlier)
    return ground


def paint_bits(sets: Iterable[CellSet], grid: Grid | None = None) -> Grid:
    """Give each set a bit of its own."""
    grid = grid or Grid(np.uint8)
    for index, cells in enumerate(sets):
        cells.paint(grid, 1 << index)
    return grid


def cause_grid(flight: FlightMap) -> Grid:
    """Return the code of each dry weed's cause."""
    grid, done = Grid(np.uint8), CellSet()
    for reason, cells in (share for shares in flight.dry_weeds.values() for share in shares.items()):
        (cells - done).paint(grid, CODES[reason])
        done |= cells
    return grid
