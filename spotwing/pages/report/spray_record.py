"""The spray record: what went on which field and when, from the outputs that the autopilot confirmed."""

from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np
import shapely

from edge.ground.cell_set import CellSet, Intervals
from edge.spray.boom import Product, Section
from spotwing.maps.flights import FlightMap
from spotwing.maps.flights.chart import NOWHERE
from spotwing.maps.ground import HECTARE_M2

LOWEST_DOSE = 0.7  # of that at the working speed


class Use(NamedTuple):
    """One product's line. In a dry run it is what would have been used."""

    product: Product
    area_m2: float
    open_s: float
    litres: float | None
    dose_l_ha: float | None


class SprayedField(NamedTuple):
    latitude_deg: float  # of the middle of the sprayed ground
    longitude_deg: float
    sprayed_m2: float
    field_m2: float | None  # None outside every field, or with no boundary


class SprayRecord(NamedTuple):
    uses: list[Use]
    fields: list[SprayedField]  # the most sprayed first
    spraying_s: tuple[float, float] | None  # from the first opening to the last closing
    underdosed_m2: float
    wind_m_s: float | None  # the highest mean while a valve was open, if the flight could tell


def spray_record(flight: FlightMap) -> SprayRecord:
    rig = flight.rig
    opened = [valve.confirmed if flight.header.wet else valve.commanded for valve in flight.valves]
    uses = []
    for index, (product, cells) in enumerate(zip(rig.products, flight.sprayed, strict=True)):
        litres = placed_litres = open_s = 0.0
        for section, spans, own in zip(rig.boom.sections, opened, flight.product_of, strict=True):
            if own == index:
                flow_l_s = _flow_l_s(product, section, rig.vehicle.speed_m_s)
                open_s, litres = open_s + spans.count / 1000, litres + flow_l_s * spans.count / 1000
                placed_litres += flow_l_s * (spans & flight.path.placed).count / 1000
        area_m2, known = flight.area_m2(cells), bool(product.flow_l_min or product.rate_l_ha)
        dose_l_ha = placed_litres / area_m2 * HECTARE_M2 if known and area_m2 else None
        uses.append(Use(product, area_m2, open_s, litres if known else None, dose_l_ha))
    ever = Intervals.union(opened)
    thin = flight.ticks.spans(flight.ticks.moments["dose"] < LOWEST_DOSE)
    underdosed = CellSet.union(flight.swept([spans & thin for spans in opened]))
    spraying_s = (ever.starts[0] / 1000, ever.ends[-1] / 1000) if ever else None
    wind_m_s = float(flight.ticks.at(ever.starts / 1000)["wind_m_s"].max(initial=0)) or None
    return SprayRecord(uses, _sprayed_fields(flight), spraying_s, flight.area_m2(underdosed), wind_m_s)


def local_time(flight: FlightMap, time_s: float) -> datetime:
    """Return a time of the flight in this computer's time zone. The flight's own comes from the GPS, in UTC."""
    return datetime.fromtimestamp(time_s + flight.anchor.unix_offset_s, timezone.utc).astimezone()


def _flow_l_s(product: Product, section: Section, speed_m_s: float) -> float:
    """With no flow in the rig, take the one that gives its rate at its working speed."""
    if product.flow_l_min:
        return product.flow_l_min / 60
    return (product.rate_l_ha or 0.0) / HECTARE_M2 * (section.right_m - section.left_m) * speed_m_s


def _sprayed_fields(flight: FlightMap) -> list[SprayedField]:
    left = CellSet() if flight.anchor is NOWHERE else CellSet.union(flight.sprayed)
    track, found = shapely.multipoints(np.column_stack([flight.path.places.imag, flight.path.places.real])[::10]), []
    fields = shapely.get_parts(flight.zones.field)
    for field in [*fields[shapely.intersects(fields, track.envelope.buffer(50.0))], None]:
        if cells := (left if field is None else left & CellSet.of_shape(field, flight.cell_m)):
            middle = complex(cells.patch_middles(np.zeros(len(cells.starts), np.int64))[1][0]) * flight.cell_m
            degrees = flight.local_frame.to_degrees(middle.real, middle.imag)
            found.append(SprayedField(*degrees, flight.area_m2(cells), field and field.area))
            left -= cells
    return sorted(found, key=lambda field: -field.sprayed_m2)
