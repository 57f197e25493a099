"""Why each true weed that stayed dry did so. The truth says what it can, and the flight's log the rest."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.flight.perception.patches import targets_of
from edge.ground.weed_map import FIRST_PRODUCT
from edge.log.reader import FlightLog
from edge.spray.causes import CODES, REASONS, Cause
from edge.spray.interlocks import Hold
from spotwing.maps.flights import map_flight
from spotwing.sim.scoring.ground import ScoredGround
from spotwing.sim.scoring.scores import Figures
from spotwing.sim.scoring.wetting import Points, in_cells, landings, paint_sweeps
from spotwing.sim.world.truth import to_degrees
from spotwing.sim.world.world import World

SAMPLE_S = 0.1
FOUND_CELL_M = 0.04

Indexes = NDArray[np.int64]
Codes = NDArray[np.uint8]


def miss_figures(ground: ScoredGround, world: World, logs: Sequence[FlightLog], end_s: float) -> Figures:
    """Return each cause's share of the true weed area, largest first, and the hit on what passed under the boom."""
    rows, columns = np.nonzero(ground.weed & ~ground.hit)
    if not rows.size:
        return {"weed_hit_under_boom": 1.0 if ground.weed.any() else math.nan, "missed": {}}
    scenario, places = ground.scenario, ground.places(rows, columns)
    products = ground.products_of[ground.labels[rows, columns]]
    passed_s = _passed_s(ground, rows, columns, products, end_s)
    codes, passed = np.full(len(rows), CODES[Cause.BETWEEN_PASSES], np.uint8), np.isfinite(passed_s)
    if passed.any():
        codes[passed] = _logged(ground, logs, places[passed], passed_s[passed], products[passed])
    # A flight that misplaces a weed has no record of one where it truly stands.
    if (unfound := codes == CODES[Cause.NOT_FOUND]).any() and scenario.note is not None:
        found = _found_in_frames(ground, world, logs, rows, columns) & products != 0
        codes[unfound & (found | scenario.oracle)] = CODES[Cause.AIM]
    codes[passed & (codes == CODES[Cause.BETWEEN_PASSES])] = CODES[Cause.AIM]
    if not scenario.wet:
        codes[codes == CODES[Cause.AIM]] = CODES[Cause.DRY_RUN]
    boundary, zones = scenario.outlines
    zones = zones.buffer(scenario.rig.field.buffer_m)
    if boundary is not None and scenario.plan is not None:
        planned = boundary.difference(zones).buffer(-scenario.plan.job.margin_m)
        codes[~passed & ~shapely.contains_xy(planned, places.real, places.imag)] = CODES[Cause.EDGE_MARGIN]
    codes[shapely.contains_xy(zones, places.real, places.imag)] = CODES[Hold.NO_SPRAY_ZONE]
    if boundary is not None:
        codes[~shapely.contains_xy(boundary, places.real, places.imag)] = CODES[Hold.OUTSIDE]
    shares = np.bincount(codes) / np.count_nonzero(ground.weed)
    reasons = ((REASONS[code], float(shares[code])) for code in np.argsort(-shares, kind="stable"))
    hit = int(np.count_nonzero(ground.hit))
    return {
        "weed_hit_under_boom": hit / (hit + int(passed.sum())) if hit or passed.any() else math.nan,
        "missed": {reason.value: share for reason, share in reasons if reason and share},
    }


def _passed_s(ground: ScoredGround, rows: Indexes, columns: Indexes, products: Codes, end_s: float) -> NDArray:
    """Return when a section with the right product truly crossed each cell, at its fastest; NaN if none did."""
    scenario, rig = ground.scenario, ground.scenario.true_rig
    times_s = np.arange(max(scenario.over_field_s[0] - 1, 0), end_s + SAMPLE_S, SAMPLE_S)
    rights_m = np.ravel([(section.left_m, section.right_m) for section in rig.boom.sections])
    ends = in_cells(landings(rig, scenario.track, times_s.tolist(), rights_m), scenario.field, ground.step_px)
    ends = ends.reshape(len(times_s), -1, 2)
    order = np.argsort(np.abs(np.diff(ends.mean(axis=(1, 2)))).round(), kind="stable")
    passed_s, counts = np.full(len(rows), np.nan), np.zeros(ground.labels.shape, np.uint8)
    for index, product in enumerate(rig.products):
        if (own := products >> index & 1 == 1).any():
            sections = [at for at, section in enumerate(rig.boom.sections) if section.output in product.outputs]
            steps = np.stack([ends[order][:, sections], ends[order + 1][:, sections]], axis=2).reshape(-1, 2, 2)
            stamps = np.full(counts.shape, np.nan, np.float32)
            paint_sweeps(np.ascontiguousarray(steps), times_s[order].repeat(len(sections)), True, stamps, counts)
            passed_s[own] = np.fmax(passed_s[own], stamps[rows[own], columns[own]])
    return passed_s


def _logged(
    ground: ScoredGround, logs: Sequence[FlightLog], places: Points, passed_s: NDArray, products: Codes
) -> Codes:
    """Ask the logs about the places that the flight took these for, with its receiver's error at the time."""
    scenario = ground.scenario
    if (flight := map_flight(*logs)) is None:
        return np.full(len(places), CODES[Hold.POOR_FIX], np.uint8)
    moments_s, moment_of = np.unique(passed_s, return_inverse=True)
    errors = np.array([scenario.track(time_s).fix_error for time_s in moments_s.tolist()])[moment_of]
    north_m, east_m = flight.local_frame.to_metres(*to_degrees(scenario.origin, places + errors))
    return flight.why_dry(north_m + 1j * east_m, products.astype(np.int64))


def _found_in_frames(
    ground: ScoredGround, world: World, logs: Sequence[FlightLog], rows: Indexes, columns: Indexes
) -> Codes:
    """Return a bit for each product that the model asked for in pixels that truly showed these cells."""
    scenario = ground.scenario
    if scenario.oracle or scenario.note is None:
        return np.zeros(len(rows), np.uint8)
    targets, side_px = targets_of(scenario.rig, scenario.note), FOUND_CELL_M / scenario.field.gsd_m
    found = np.zeros([int(size * ground.step_px / side_px) + 1 for size in ground.labels.shape], np.uint8)
    for look in (look for log in logs for look in log.looks()):
        for patch in look.patches:
            wanted = (targets.flags(*patch.unpack()) // FIRST_PRODUCT).astype(np.uint8)
            if not wanted.any():
                continue
            wanted, (left, top, right, bottom) = wanted.repeat(2, 0).repeat(2, 1), patch.spans
            down, across = ((np.arange(size) + 0.5) / size for size in wanted.shape)
            exposed_s = world.shutter.exposed_s(look.number)
            shown = world.renderer.locate(exposed_s, top + down * (bottom - top), left + across * (right - left))
            cells = np.floor(shown / side_px).astype(int)
            kept = (wanted != 0) & ((cells >= 0) & (cells < found.shape)).all(axis=-1)
            found[tuple(cells[kept].T)] |= wanted[kept]
    return found[tuple(((at + 0.5) * ground.step_px / side_px).astype(int) for at in (rows, columns))]
