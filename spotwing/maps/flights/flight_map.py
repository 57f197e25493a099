"""Puts a flight's ticks, valves and findings together on one chart."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.class_names import class_bits
from edge.ground.cell_set import CellSet, Intervals, keys_of
from edge.ground.grid import Grid, Indices, cells_of
from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.pose import Floats, Points
from edge.ground.weed_map import LOOKED, SEEN
from edge.ground.zones.permitted import Zones
from edge.log.reader import FlightLog
from edge.log.records import Anchor
from edge.rig.file import rig_from
from edge.rig.prescription import kept_prescription
from edge.spray.boom import carried_by
from edge.spray.causes import CODES, REASONS, Reason
from edge.spray.dose import STROKE, Strokes
from models.training.progress import Progress, quietly
from spotwing.maps.flights.boom_path import BoomPath
from spotwing.maps.flights.dry_ground import LOOK_AHEAD_S, DryGround
from spotwing.maps.flights.findings import (
    Findings,
    camera_findings,
    prescribed_findings,
    read_looks,
    weed_classes,
)
from spotwing.maps.flights.holds import root_causes, stretches_of
from spotwing.maps.flights.losses import UNSYNCED_S, damage_of
from spotwing.maps.flights.ticks import NOT_RECORDED, Part, Ticks, milliseconds
from spotwing.maps.flights.valves import valve_times
from spotwing.maps.ground import BARRED, PASSED, UNKNOWN, GroundMap, finer_cell_m
from spotwing.maps.marks import pick_classes

NOWHERE = Anchor(0.0, 0.0, 0.0, None, None)  # stands in for one that is lost


class FlightMap:
    """Lists of cell sets have one for each product. `sprayed` is `wetted`, or in a dry run what was commanded."""

    def __init__(
        self, parts: Sequence[Part], coarse_cell_m: float | None, weeds: Sequence[str], progress: Progress
    ) -> None:
        log, self.anchor = parts[0].log, parts[0].anchor
        self.parts, self.header, self.rig = parts, log.header, rig_from(log.header.rig, str(log.folder))
        rig, note = self.rig, log.header.model
        self.local_frame = LocalFrame(self.anchor.latitude_deg, self.anchor.longitude_deg)
        self.cell_m = finer_cell_m(rig.aim.cell_m, coarse_cell_m)
        self.classes = pick_classes(weeds, weed_classes(rig, note), str(log.folder)) or weed_classes(rig, note)
        self.product_of = carried_by(rig.boom, rig.products)
        origin, outlines = Origin(*self.local_frame), shapely.from_wkb([self.anchor.field, self.anchor.no_spray])
        shapes = (origin.shape_in_degrees(shape) for shape in outlines)
        self.zones = Zones(*(shapely.make_valid(self.local_frame.shape_in_metres(shape)) for shape in shapes))

        self.ticks = ticks = Ticks(parts, rig, progress)
        looks = read_looks(parts, rig, note, self.cell_m, progress)
        self.holds = root_causes(ticks)
        self.stretches = stretches_of(ticks, self.holds)
        self.valves = valve_times(ticks, len(rig.boom.sections))
        self.unrecorded = ticks.spans(self.holds == NOT_RECORDED) | self._lost_ends(looks.exposed_s)
        look_poses, shifts = self._on_chart(looks.poses)
        lost = self.unrecorded.holds((1000 * look_poses[:, 0]).astype(np.int64))
        self.path = BoomPath(_in_order(np.r_[self._on_chart(ticks.poses)[0], look_poses[lost]]), rig, self.cell_m)

        self.wetted = self.swept([valve.confirmed & self.path.placed for valve in self.valves])
        self.sprayed = self.wetted if self.header.wet else self.swept([valve.commanded for valve in self.valves])
        on_mission = ticks.spans(ticks.moments["on_mission"] != 0) | self.unrecorded
        self.passed = self.permitted(self.under_boom(on_mission)) | CellSet.union(self.sprayed)
        self.free = self.under_boom(ticks.spans(self.holds == 0)) & self.passed

        if note is not None:
            runs = looks.runs
            runs["row"] += np.repeat(np.rint(shifts.real / self.cell_m).astype(np.int32), looks.counts)
            runs["column"] += np.repeat(np.rint(shifts.imag / self.cell_m).astype(np.int32), looks.counts)
            had_fix = ticks.at(look_poses[:, 0])["fix"] != 0
            self.findings = camera_findings(runs[np.repeat(had_fix, looks.counts)], note, self.classes)
        else:
            self.findings = self._prescribed()
        self.lost_looks_s = np.setdiff1d(ticks.arrivals[:, 0], looks.exposed_s)
        self.unknown = self._unknown()
        self.earlier = self.treated_cells(np.frombuffer(ticks.treated, STROKE))

    @property
    def open_s(self) -> dict[str, float]:
        """By product: the confirmed open time, summed over its sections."""
        return self.by_product([valve.confirmed.count / 1000 for valve in self.valves])

    @property
    def unplaced_s(self) -> float:
        """Of that time, how much had no pose and so is missing from the map."""
        return sum((valve.confirmed - self.path.placed).count for valve in self.valves) / 1000

    @property
    def margin_m(self) -> float:
        """The widest margin that the fix called for while the valves were free."""
        margins_m = self.ticks.moments["margin_m"]
        return float(
            margins_m[self.holds == 0].max(initial=0) or margins_m[self.ticks.moments["fix"] != 0].max(initial=0)
        )

    @cached_property
    def ground(self) -> GroundMap:
        """Its `wetted` comes from confirmed outputs alone."""
        ground, found = GroundMap(self.local_frame, self.cell_m, self.classes, self.rig.products), self.findings
        weeds = CellSet.union(found.weeds.values())
        unknown = self.unknown if self.header.wet else CellSet()
        if self.ticks.treated_lost:
            unknown = found.looked
        sight = {LOOKED: found.looked, SEEN: found.seen, PASSED: self.passed | CellSet.union(self.wetted)}
        for bit, cells in (sight | {BARRED: weeds - self.permitted(weeds), UNKNOWN: unknown}).items():
            cells.paint(ground.sight, bit)
        _paint_each(ground.weeds, list(found.weeds.values()))
        _paint_each(ground.wetted, self.wetted)
        _paint_each(ground.earlier, self.earlier)
        return ground

    @cached_property
    def planned(self) -> Grid:
        """Where a dry run would have sprayed, with a bit for each product; empty after a wet flight."""
        return _paint_each(Grid(np.uint8), [] if self.header.wet else self.sprayed)

    @cached_property
    def dry_weeds(self) -> dict[str, dict[Reason, CellSet]]:
        """The weeds that no product of their own reached, by class and cause."""
        return {name: self.dry_ground.weeds_left(name) for name in self.classes}

    def cause_grid(self) -> Grid:
        """Return the code of each dry weed's cause."""
        grid, done = Grid(np.uint8), CellSet()
        for reason, cells in (share for shares in self.dry_weeds.values() for share in shares.items()):
            (cells - done).paint(grid, CODES[reason])
            done |= cells
        return grid

    @cached_property
    def dry_ground(self) -> DryGround:
        return DryGround(self)

    def why_dry(self, points: Points, products: Indices | int) -> NDArray[np.uint8]:
        """Return the code of why each point would have stayed dry of the products whose bits are given."""
        keys, products = keys_of(*cells_of(points, self.cell_m)), np.broadcast_to(products, points.shape)
        codes = np.zeros(points.shape, np.uint8)
        for bits in np.unique(products).tolist():
            codes[products == bits] = self.dry_ground.causes(keys[products == bits], bits)
        return codes

    def products_for(self, weed: str) -> int:
        """Return a bit for each product that treats a class."""
        return sum(class_bits(product.classes, [weed]) << index for index, product in enumerate(self.rig.products))

    def held(self) -> dict[Reason, Intervals]:
        """Return the milliseconds of each hold in which the vehicle was armed."""
        armed = self.ticks.moments["armed"] != 0
        reasons = {code: reason for code in np.unique(self.holds[armed]).tolist() if (reason := REASONS[code])}
        return {reason: self.ticks.spans(armed & (self.holds == code)) for code, reason in reasons.items()}

    def under_boom(self, spans: Intervals) -> CellSet:
        return self.path.swept(spans, self.rig.boom.left_m, self.rig.boom.right_m)

    def swept(self, by_section: Sequence[Intervals]) -> list[CellSet]:
        """Return the cells that each product's sections covered in their milliseconds."""
        strips: list[list[CellSet]] = [[] for _ in self.rig.products]
        for section, spans, product in zip(self.rig.boom.sections, by_section, self.product_of, strict=True):
            strips[product].append(self.path.swept(spans, section.left_m, section.right_m))
        return [CellSet.union(own) for own in strips]

    def by_product(self, by_section: Sequence[float]) -> dict[str, float]:
        totals = np.bincount(self.product_of, by_section, len(self.rig.products)).tolist()
        return {product.name: total for product, total in zip(self.rig.products, totals, strict=True)}

    def area_m2(self, cells: CellSet) -> float:
        return cells.count * self.cell_m**2

    def permitted(self, cells: CellSet) -> CellSet:
        return self.in_field(cells) - self.no_spray

    def in_field(self, cells: CellSet) -> CellSet:
        return cells if self.zones.field is None else cells & self._field

    @cached_property
    def no_spray(self) -> CellSet:
        return CellSet.of_shape(self.zones.no_spray, self.cell_m)

    def treated_cells(self, strokes: Strokes) -> list[CellSet]:
        """Return the mapped cells under other flights' strokes, which are in metres from this flight's anchor."""
        start, end, half = strokes["start"], strokes["end"], strokes["half"]
        corners = np.column_stack([start - half, start + half, end + half, end - half])
        corners += self.shifts(Origin(*self.local_frame), start)[:, None]
        mapped, products = self.findings.looked | self.passed, range(len(self.rig.products))
        return [CellSet.of_polygons(corners[strokes["product"] == index], self.cell_m) & mapped for index in products]

    def damage(self) -> list[str]:
        """Return what the logs have lost, and what follows from it. A power cut alone is no damage."""
        found, name = list(damage_of([part.log for part in self.parts])), self.parts[0].log.folder
        if self.anchor is NOWHERE:
            found.append(f"{name}: the record of where and when it flew is lost, so nothing has a place on the Earth.")
        if self.ticks.treated_lost:
            found.append(f"{name}: the record of what earlier flights sprayed is damaged, so nothing is prescribed.")
        if self.unrecorded:
            found.append(
                f"{name}: {self.unrecorded.count / 1000:.2f} s of the valves' record are lost. Whether "
                f"{self.area_m2(self.unknown):.1f} m² were sprayed is unknown, and none of that ground is prescribed."
            )
        explained = milliseconds(*(self.ticks.ends_s + np.array([[-UNSYNCED_S], [0.0]])))
        if not explained.holds((1000 * self.lost_looks_s).astype(np.int64)).all():
            count = len(self.lost_looks_s)
            found.append(f"{name}: the findings of {count} of {len(self.ticks.arrivals)} frames are lost.")
        if self.header.model is None and not self.findings.looked and self.passed:
            found.append(f"{name}: its copy of the prescription is missing, or is of other ground.")
        return found

    @cached_property
    def _field(self) -> CellSet:
        return CellSet.of_shape(self.zones.field, self.cell_m)

    def shifts(self, origin: Origin, places: Points) -> Points:
        """Return what puts points around these on the chart, in whole cells, so that spray and weeds move alike."""
        near, which = np.unique(np.round(places / 5.0) * 5.0, return_inverse=True)  # it hardly changes over 5 m
        north_m, east_m = self.local_frame.to_metres(*origin.to_degrees(near.real, near.imag))
        return (np.round((north_m + 1j * east_m - near) / self.cell_m) * self.cell_m)[which]

    def _on_chart(self, table: Floats) -> tuple[Floats, Points]:
        """Turn rows of a part's index and a Pose into poses on the flight's clock and chart, with their shifts."""
        poses, shifts = table[:, 1:].copy(), np.zeros(len(table), complex)
        for index, (_, anchor, later_s) in enumerate(self.parts):
            own = (table[:, 0] == index) & np.isfinite(poses[:, 1] + poses[:, 2])
            origin = Origin(anchor.latitude_deg, anchor.longitude_deg)
            shifts[own] = self.shifts(origin, poses[own, 1] + 1j * poses[own, 2])
            poses[table[:, 0] == index, 0] += later_s
        poses[:, 1:3] += np.column_stack([shifts.real, shifts.imag])
        return poses, shifts

    def _lost_ends(self, exposed_s: Floats) -> Intervals:
        """Return the time in which vision's log goes on after control's has stopped."""
        starts_s = [*self.ticks.starts_s[1:], np.inf]
        lasts_s = np.array([exposed_s[exposed_s < start_s].max(initial=-np.inf) for start_s in starts_s])
        lost = lasts_s - self.ticks.ends_s > UNSYNCED_S
        return milliseconds(np.array(self.ticks.ends_s)[lost], lasts_s[lost] + LOOK_AHEAD_S)

    def _unknown(self) -> CellSet:
        """Return the mapped ground that may or may not have been sprayed."""
        unplaced = Intervals.union(valve.confirmed - self.path.placed for valve in self.valves)
        spans = self.unrecorded | unplaced
        cells = self.path.within_reach(spans | milliseconds(*np.reshape(self.ticks.cut_s, (-1, 2)).T))
        if self.header.wet:
            cells |= CellSet.union(self.swept([valve.unconfirmed for valve in self.valves]))
        return cells & (self.findings.looked | self.passed)

    def _prescribed(self) -> Findings:
        prescription = kept_prescription(self.rig, self.parts[0].log.folder)
        if prescription is None or self.anchor is NOWHERE:
            return Findings(CellSet(), CellSet(), {name: CellSet() for name in self.classes})
        return prescribed_findings(prescription, self.passed, self.local_frame, self.cell_m, self.rig, self.classes)


def map_flight(
    *logs: FlightLog, coarse_cell_m: float | None = None, weeds: Sequence[str] = (), progress: Progress = quietly
) -> FlightMap | None:
    """Map logs of one rig, in the order flown. Return None if none of them has a position.

    The map's cells are the flight's, or smaller so that they divide `coarse_cell_m`. `weeds` picks among its classes.
    """
    anchored = [(log, anchor) for log in logs if (anchor := log.anchor()) is not None and any(log.ticks())]
    if not anchored:
        anchored = [(log, NOWHERE) for log in logs if any(tick.pose is not None for tick in log.ticks())][:1]
    if not anchored:
        return None
    parts = [Part(log, anchor, anchor.unix_offset_s - anchored[0][1].unix_offset_s) for log, anchor in anchored]
    return FlightMap(parts, coarse_cell_m, weeds, progress)


def _in_order(poses: Floats) -> Floats:
    poses = poses[
        np.isfinite(poses[:, :3].sum(axis=1) + poses[:, 4:10].sum(axis=1))
    ]  # a pose needs no height to be a place
    return poses[np.unique(poses[:, 0], return_index=True)[1]]


def _paint_each(grid: Grid, sets: Sequence[CellSet]) -> Grid:
    for index, cells in enumerate(sets):
        cells.paint(grid, 1 << index)
    return grid
