"""Puts a flight's ticks, valves and findings together on one chart."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge.class_names import class_bits
from edge.ground.cell_set import CellSet, Intervals, keys_of
from edge.ground.grid import Indices, cells_of
from edge.ground.origin import Origin
from edge.ground.pose import Floats, Points
from edge.log.reader import FlightLog
from edge.rig.file import rig_from
from edge.rig.prescription import kept_prescription
from edge.spray.boom import carried_by
from edge.spray.causes import REASONS, Reason
from edge.spray.dose import STROKE, Strokes
from models.training.progress import Progress, quietly
from spotwing.maps.flights.boom_path import BoomPath
from spotwing.maps.flights.chart import NOWHERE, Chart
from spotwing.maps.flights.dry_ground import LOOK_AHEAD_S, DryGround
from spotwing.maps.flights.findings import (
    Findings,
    camera_findings,
    prescribed_findings,
    read_looks,
    weed_classes,
)
from spotwing.maps.flights.holds import root_causes, stretches_of
from spotwing.maps.flights.losses import SLACK_MS, UNSYNCED_S
from spotwing.maps.flights.ticks import NOT_RECORDED, Part, Ticks, milliseconds
from spotwing.maps.flights.valves import valve_times
from spotwing.maps.ground import finer_cell_m
from spotwing.maps.marks import pick_classes


class FlightMap(Chart):
    """Lists of cell sets have one for each product. `sprayed` is `wetted`, or in a dry run what was commanded."""

    def __init__(
        self, parts: Sequence[Part], coarse_cell_m: float | None, weeds: Sequence[str], progress: Progress
    ) -> None:
        log, self.anchor = parts[0].log, parts[0].anchor
        self.parts, self.header, self.rig = parts, log.header, rig_from(log.header.rig, str(log.folder))
        rig, note = self.rig, log.header.model
        super().__init__(self.anchor, finer_cell_m(rig.aim.cell_m, coarse_cell_m))
        self.classes = pick_classes(weeds, weed_classes(rig, note), str(log.folder)) or weed_classes(rig, note)
        self.product_of = carried_by(rig.boom, rig.products)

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
    def unplaced_s(self) -> float:
        """How much of the confirmed open time had no pose and so is missing from the map."""
        return sum((valve.confirmed - self.path.placed).count for valve in self.valves) / 1000

    @property
    def margin_m(self) -> float:
        """The widest margin that the fix called for while the valves were free."""
        margins_m = self.ticks.moments["margin_m"]
        return float(
            margins_m[self.holds == 0].max(initial=0) or margins_m[self.ticks.moments["fix"] != 0].max(initial=0)
        )

    @cached_property
    def dry_weeds(self) -> dict[str, dict[Reason, CellSet]]:
        """The weeds that no product of their own reached, by class and cause."""
        return {name: self.dry_ground.weeds_left(name) for name in self.classes}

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

    def treated_cells(self, strokes: Strokes) -> list[CellSet]:
        """Return the mapped cells under other flights' strokes, which are in metres from this flight's anchor."""
        start, end, half = strokes["start"], strokes["end"], strokes["half"]
        corners = np.column_stack([start - half, start + half, end + half, end - half])
        corners += self.shifts(Origin(*self.local_frame), start)[:, None]
        mapped, products = self.findings.looked | self.passed, range(len(self.rig.products))
        return [CellSet.of_polygons(corners[strokes["product"] == index], self.cell_m) & mapped for index in products]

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
        # A lost tick takes with it the reports of the moments before it.
        spans = Intervals(self.unrecorded.starts - SLACK_MS, self.unrecorded.ends) | unplaced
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
    """Keep those that give a place, for which no height is needed."""
    poses = poses[np.isfinite(poses[:, :3].sum(axis=1) + poses[:, 4:10].sum(axis=1))]
    return poses[np.unique(poses[:, 0], return_index=True)[1]]
