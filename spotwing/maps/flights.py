"""A flight log as a map: what the camera saw, and where the autopilot's own outputs put spray."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from edge.class_names import name_key
from edge.ground.grid import Grid, Indices
from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.pose import Pose
from edge.ground.projection import View
from edge.ground.weed_map import FIRST_PRODUCT, Marks
from edge.ground.zones.permitted import Zones
from edge.log.reader import FlightLog
from edge.log.records import Look, ModelNote
from edge.rig.file import rig_from
from edge.rig.prescription import kept_prescription
from edge.rig.schema import Rig
from edge.spray.targets import threshold_of
from models.training.progress import Progress, quietly
from spotwing.maps.as_applied import AsApplied
from spotwing.maps.ground import PASSED, GroundMap, add_bits, finer_cell_m
from spotwing.maps.marks import ScoreMarker, pick_classes


class FlightMap(NamedTuple):
    ground: GroundMap  # its `wetted` comes from confirmed outputs alone
    planned: Grid  # where a dry run would have sprayed, with a bit for each product; empty after a wet flight
    zones: Zones  # on the map's chart, with their buffers
    open_s: dict[str, float]  # by product: the confirmed open time, summed over its sections
    unplaced_s: float  # of that time, how much had no pose and so is missing from the map
    rig: Rig


def map_flight(
    log: FlightLog, coarse_cell_m: float | None = None, weeds: Sequence[str] = (), progress: Progress = quietly
) -> FlightMap | None:
    """Read the log once, as far as it goes. Return None if the vehicle never had a fix.

    The map's cells are the flight's, or smaller so that they divide `coarse_cell_m`. `weeds` picks among its classes.
    """
    anchor, note = log.anchor(), log.header.model
    if anchor is None:
        return None
    rig = rig_from(log.header.rig, str(log.folder))
    origin = Origin(anchor.latitude_deg, anchor.longitude_deg)
    local_frame = LocalFrame(*origin)
    thresholds = _thresholds(rig, note)
    thresholds = {
        name: thresholds[name] for name in pick_classes(weeds, list(thresholds), str(log.folder)) or thresholds
    }
    ground = GroundMap(local_frame, finer_cell_m(rig.aim.cell_m, coarse_cell_m), list(thresholds), rig.products)
    shapes = (shapely.from_wkb(shape) for shape in (anchor.field, anchor.no_spray))
    zones = Zones(
        *(shapely.make_valid(local_frame.shape_in_metres(origin.shape_in_degrees(shape))) for shape in shapes)
    )
    as_applied = AsApplied(rig, ground, origin, zones, _passing(log, rig, ground))
    as_applied.follow(progress(log.ticks(), "Valves", None), dry=not log.header.wet)
    if note is not None:
        marking = ScoreMarker(note.classes, thresholds)
        for look in progress(log.looks(), "Findings", None):
            if look.pose is not None and look.patches and as_applied.had_fix(look.exposed_s):
                view = _view(look, look.pose, rig, as_applied.shift(look.pose.place))
                for patch in look.patches:
                    scores, seen = patch.unpack()
                    scores = marking.weed_scores(scores)
                    ground.mark(marking.marks(scores, seen, patch.spans, patch.within, view, ground.cell_m))
    return FlightMap(ground, as_applied.planned, zones, as_applied.open_s, as_applied.unplaced_s, rig)


def _thresholds(rig: Rig, note: ModelNote | None) -> dict[str, float]:
    """Return each treated class with the lowest score at which a product went on it."""
    names = {name_key(name): name for name in note.classes} if note else {}
    found: dict[str, float] = {}
    for product in rig.products:
        for name in (names.setdefault(name_key(name), name) for name in product.classes):
            threshold = threshold_of(name, note.thresholds if note else {}, product.threshold)
            found[name] = min(threshold, found.get(name, 1.0))
    return found


def _view(look: Look, pose: Pose, rig: Rig, shift: complex) -> View:
    edges = look.edges and (_moved(look.edges[0], shift), _moved(look.edges[1], shift))
    return View(rig.lens, rig.mount, _moved(pose, shift), edges)


def _moved(pose: Pose, shift: complex) -> Pose:
    return pose._replace(north_m=pose.north_m + shift.real, east_m=pose.east_m + shift.imag)


def _passing(log: FlightLog, rig: Rig, ground: GroundMap) -> Callable[[Indices, Indices], None]:
    """Return what marks the cells under the boom. With no camera, the prescription says what they hold."""
    prescription = None if log.header.model else kept_prescription(rig, log.folder)

    def paint(rows: Indices, columns: Indices) -> None:
        add_bits(ground.sight, rows, columns, PASSED)
        if prescription is not None and rows.size:
            flags = prescription(ground.local_frame).flags_at((rows + 0.5 + 1j * (columns + 0.5)) * ground.cell_m, 0.0)
            weeds = ground.treated_by(flags // FIRST_PRODUCT).astype(np.int64)
            ground.mark(Marks(rows, columns, flags % FIRST_PRODUCT + weeds * FIRST_PRODUCT))

    return paint
