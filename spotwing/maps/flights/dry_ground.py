"""Why a cell stayed dry. The report, the maps and the simulator's scores all ask here."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edge.ground.cell_set import CellSet, keys_of
from edge.ground.grid import Indices
from edge.rig.geometry import TICK_S
from edge.spray.causes import CODES, REASONS, Cause, Reason
from edge.spray.interlocks import Hold
from spotwing.maps.flights.ticks import milliseconds

if TYPE_CHECKING:
    from spotwing.maps.flights.flight_map import FlightMap

LOOK_AHEAD_S = 1.0  # from a frame until the boom has crossed what it showed
# A hold or bar of these kinds, on ground that is itself permitted and untreated, came from what lies next to it.
NEXT_TO: dict[Reason, Reason] = {
    Hold.OUTSIDE: Cause.EDGE_MARGIN,
    Hold.NO_SPRAY_ZONE: Cause.EDGE_MARGIN,
    Cause.ALREADY_TREATED: Cause.BESIDE_TREATED,
}

Layer = tuple[Reason, CellSet]


class DryGround:
    def __init__(self, flight: "FlightMap") -> None:
        self._flight = flight

    @cached_property
    def held(self) -> dict[Reason, CellSet]:
        """The ground that went by under each hold, and was never passed with the valves free."""
        flight = self._flight
        return {reason: flight.under_boom(spans) - flight.free for reason, spans in flight.held().items()}

    @cached_property
    def unread(self) -> CellSet:
        """The ground whose findings the log has lost."""
        flight = self._flight
        spans = milliseconds(flight.lost_looks_s, flight.lost_looks_s + LOOK_AHEAD_S)
        return flight.under_boom(spans) - flight.findings.looked

    def causes(self, keys: Indices, products: int) -> NDArray[np.uint8]:
        """Return the code of why each cell stayed dry of the products whose bits are given."""
        cells, codes = CellSet.of_cells(keys), np.full(keys.shape, CODES[Cause.BETWEEN_PASSES], np.uint8)
        for reason, own in self.split(cells, products).items():
            codes[own.holds(keys)] = CODES[reason]
        return codes

    def split(self, cells: CellSet, products: int) -> dict[Reason, CellSet]:
        """Share out dry cells among their causes."""
        shares: dict[Reason, CellSet] = {}
        for reason, layer in self._layers(cells, products):
            if own := cells & layer:
                shares[reason], cells = shares.get(reason, CellSet()) | own, cells - own
        return shares

    def weeds_left(self, name: str) -> dict[Reason, CellSet]:
        """Share out the dry cells of a class's weeds among their causes."""
        flight, products = self._flight, self._flight.products_for(name)
        sprayed = CellSet.union(cells for index, cells in enumerate(flight.sprayed) if products >> index & 1)
        shares = self.split(flight.findings.weeds[name] - sprayed, products)
        unpassed = shares.pop(Cause.BETWEEN_PASSES, CellSet())
        beside = CellSet.union(map(self._beside_the_flight, unpassed.parts()))
        shares |= {Cause.BETWEEN_PASSES: unpassed - beside, Cause.BESIDE_BOOM: beside}
        return {reason: cells for reason, cells in shares.items() if cells}

    def _beside_the_flight(self, cells: CellSet) -> CellSet:
        """Return those of these unpassed cells that do not lie between two passes, at most a boom's width apart."""
        flight, keys = self._flight, cells.keys()
        reaches = np.unique(
            np.ceil((flight.rig.boom.right_m - flight.rig.boom.left_m) / flight.cell_m / 2.0 ** np.arange(4))
        )
        between = np.zeros(len(keys), np.bool_)
        for step in keys_of(np.array([0, 1, 1, 1]), np.array([1, -1, 0, 1])):
            sides = [
                np.logical_or.reduce([flight.passed.holds(keys + sign * int(reach) * step) for reach in reaches])
                for sign in (-1, 1)
            ]
            between |= sides[0] & sides[1]
        return CellSet.of_cells(keys[~between])

    def _layers(self, cells: CellSet, products: int) -> Iterator[Layer]:
        """Yield each cause with its ground. The first that holds a cell explains it."""
        flight, found = self._flight, self._flight.findings
        own = [index for index in range(len(flight.rig.products)) if products >> index & 1]
        yield Hold.OUTSIDE, cells - flight.in_field(cells)
        yield Hold.NO_SPRAY_ZONE, flight.no_spray
        yield from ((Cause.ALREADY_TREATED, flight.earlier[index]) for index in own)
        yield from ((Cause.AIM, flight.sprayed[index]) for index in own)
        yield Cause.NOT_RECORDED, flight.unknown | self.unread
        free = cells & flight.free
        yield Cause.NOT_SEEN, free - found.seen
        weeds = CellSet.union(weeds for name, weeds in found.weeds.items() if flight.products_for(name) & products)
        if unmarked := free - weeds:
            yield Cause.NOT_FOUND, unmarked - weeds.grown()  # the map is only good to a cell
        for reason, by_product in self._bars.items():
            yield from ((NEXT_TO.get(reason, reason), by_product[index] & free) for index in own)
        yield Cause.AIM, free
        for reason in sorted(self.held, key=lambda reason: isinstance(reason, Hold) and reason.interlock.routine):
            yield NEXT_TO.get(reason, reason), self.held[reason]
        yield Cause.BETWEEN_PASSES, cells

    @cached_property
    def _bars(self) -> dict[Reason, list[CellSet]]:
        """The ground on which single sections stayed closed, by cause and product."""
        flight, ticks = self._flight, self._flight.ticks
        bars: dict[Reason, list[CellSet]] = {}
        if flight.header.wet:
            bars[Cause.VALVE_SHUT] = flight.swept([valve.refused for valve in flight.valves])
        closed = ticks.closed * (flight.holds == 0)[:, None]
        for code in np.flatnonzero(np.bincount(closed.ravel())).tolist():
            if reason := REASONS[code]:  # a tick samples the ground, so its answer counts on both sides of it
                bars[reason] = flight.swept([ticks.spans(own == code, earlier_s=TICK_S) for own in closed.T])
        return bars
