"""What is to be planned, in metres: where spray is wanted and may land, and where the vehicle may go."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.class_names import class_bits
from edge.errors import InputError
from edge.ground.fix import margin_m
from edge.ground.grid import cells_of
from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Floats, Points
from edge.ground.weed_map import FIRST_PRODUCT, Flags
from edge.ground.zones.permitted import Zones
from edge.ground.zones.prescription import WIDEST_M, Prescription
from edge.log.treated_ground import TreatedGround
from edge.rig.schema import Rig
from edge.rig.site import Site
from edge.spray.dose import Strokes
from spotwing.maps.ground import HECTARE_M2, STATE_BITS
from spotwing.planning.passes import Demand

if TYPE_CHECKING:
    from spotwing.maps.prescription import PrescriptionGrid

CLEARANCE_M = 0.3  # between the vehicle's middle and ground that it must keep off
OUTSIDE_BUFFER_M = 1.0
USUAL_ACCURACY_M = 0.02  # that an RTK receiver reports
LARGEST_HA = 2000


class Job(NamedTuple):
    frame: LocalFrame
    fields: BaseGeometry
    margin_m: float  # kept inside them, for the error of the fix
    keep_out: BaseGeometry  # the zones, with their buffers
    sprayable: BaseGeometry
    demand: Demand
    wanted: BaseGeometry | None = None  # if only a part is to be covered

    def rooms(self, overshoot_m: float) -> list[shapely.Polygon]:
        """Return the separate areas in which the vehicle may move."""
        allowed = self.fields.buffer(overshoot_m - self.margin_m).difference(self.keep_out)
        # Outlines are simplified first, since a buffer's time grows with their points.
        inner = allowed.simplify(CLEARANCE_M / 2).buffer(-1.5 * CLEARANCE_M, join_style="mitre")
        rooms = [room for room in shapely.get_parts(inner) if room.area]
        shapely.prepare(rooms)
        return rooms

    def treated(self, rig: Rig) -> tuple[Strokes, Floats]:
        """Return the strokes that a flight would still keep dry, and their times."""
        record = TreatedGround(Path(rig.log.folder), rig.aim.treat_again_h)
        return record.dated(self.frame, time.time())


def field_job(rig: Rig, site: Site, wanted: BaseGeometry | None) -> Job:
    source = rig.field.boundary or "field.boundary"
    if not site.fields:
        raise InputError("field.boundary: missing. A plan needs the field's outline, as GeoJSON, KML or a .plan.")
    middle, demand = site.fields[0].representative_point(), Demand(len(rig.products))
    frame = LocalFrame(middle.y, middle.x)
    if isinstance(prescription := site.prescription, Prescription):
        frame = prescription.local_frame
        demand = demand._replace(products_at=lambda points: prescription.flags_on_chart(points) // FIRST_PRODUCT)
    outlines, no_spray = site.in_metres(frame)
    fields, error_m = shapely.union_all(outlines), margin_m(rig.limits.fix_type, USUAL_ACCURACY_M)
    if np.abs(fields.bounds).max() > WIDEST_M or fields.area > LARGEST_HA * HECTARE_M2:
        raise InputError(
            f"{source}: one plan holds at most {LARGEST_HA} ha, within {WIDEST_M / 1000:g} km. Export fewer fields."
        )
    # The vehicle stays out of a zone's buffer, and a whole error of the fix from the zone itself.
    buffer_m = rig.field.buffer_m
    barred, keep_out = (
        shapely.union_all(shapely.buffer(no_spray, distance_m))
        for distance_m in (buffer_m + error_m, max(buffer_m + min(error_m, OUTSIDE_BUFFER_M), error_m))
    )
    sprayable = fields.buffer(-error_m).difference(barred)
    return Job(frame, fields, error_m, keep_out, areas(sprayable), demand, wanted and frame.shape_in_metres(wanted))


def prescription_job(prescription: "PrescriptionGrid", zones: Zones, rig: Rig) -> Job:
    treats = [class_bits(product.classes, prescription.classes) << STATE_BITS for product in rig.products]
    codes, window = np.pad(prescription.codes, 1), prescription.window

    def products_at(points: Points) -> Flags:
        rows, columns = cells_of(points, prescription.cell_m)
        found = codes[
            (rows - window.row + 1).clip(0, window.height + 1), (columns - window.column + 1).clip(0, window.width + 1)
        ]
        return sum(
            (np.uint8(1 << index) * (found & bits != 0) for index, bits in enumerate(treats)), np.zeros_like(rows)
        )

    keep_out = zones.no_spray or shapely.Polygon()
    parts = shapely.get_parts(shapely.difference(zones.field, keep_out))
    mapped = shapely.GeometryCollection(list(parts[shapely.intersects(parts, prescription.outline)]))
    return Job(prescription.local_frame, zones.field, 0.0, keep_out, areas(mapped), Demand(len(treats), products_at))


def areas(shape: BaseGeometry | None) -> BaseGeometry:
    return shapely.MultiPolygon([part for part in shapely.get_parts(shape) if part.area > 0.01])
