"""Writes a ground map's weed map, prescriptions and missions, and sums them up."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import shapely
from msgspec import Struct
from shapely.geometry.base import BaseGeometry

from edge.class_names import FALLOW
from edge.errors import InputError
from edge.ground.boundaries.features import parts_of
from edge.ground.zones.permitted import Zones
from edge.rig.schema import Rig
from models.training.progress import Progress, quietly
from spotwing.maps.exports.layers import prescription_layer, state_name, weed_layer
from spotwing.maps.exports.rasters import write_rates, write_states
from spotwing.maps.exports.terminals import TERMINALS, write_terminal
from spotwing.maps.exports.vectors import write_layer
from spotwing.maps.ground import HECTARE_M2, CellState, GroundMap
from spotwing.maps.prescription import MOST_CELLS, PrescriptionGrid, prescribe
from spotwing.maps.request import MapRequest
from spotwing.pages.mosaic import Mosaic
from spotwing.pages.survey import write_map_page

SURVEY_STATES = (CellState.NOT_SEEN, CellState.CLEAN, CellState.MISSED)


class Place(NamedTuple):
    """What bears on spraying the mapped ground."""

    zones: Zones
    fields: Sequence[BaseGeometry | None]  # in metres on the map's chart
    crop: str
    rig: Rig | None
    rate_l_ha: float | None
    refusal: str | None = None  # why the findings must not be sprayed with this rig


class Dose(Struct):
    cell_m: float
    hectares: float
    litres: float | None
    weeds_left_out_m2: float  # in cells that were not wholly seen, or where spray is barred


class Summary(Struct):
    hectares: dict[str, float]  # by state
    weeds_m2: dict[str, float]  # by class
    wetted_m2: dict[str, float]  # by product
    buffer_m: float
    prescriptions: dict[str, Dose]  # "prescription", and each terminal's
    missions_m: list[float] = []
    mission_cover: float | None = None  # the share of the prescription under the boom
    pictures: int = 0
    files: list[str] = []
    skipped: list[str] = []
    notes: list[str] = []

    def lines(self) -> Iterator[tuple[str, str]]:
        yield from ((state, f"{area_ha:.4f} ha") for state, area_ha in self.hectares.items())
        yield from ((f"weeds: {name}", f"{area_m2:.1f} m²") for name, area_m2 in self.weeds_m2.items())
        yield from ((f"wetted: {name}", f"{area_m2:.1f} m²") for name, area_m2 in self.wetted_m2.items())
        yield "buffer", f"{self.buffer_m:.2f} m"
        for name, dose in self.prescriptions.items():
            litres = "" if dose.litres is None else f", {dose.litres:.2f} litres"
            left_out = f"; leaves out {dose.weeds_left_out_m2:.1f} m² of weeds" if dose.weeds_left_out_m2 else ""
            yield name, f"{dose.hectares:.4f} ha{litres}, in {dose.cell_m:g} m cells{left_out}"
        if self.missions_m:
            yield "mission", f"{sum(self.missions_m):.0f} m, over {self.mission_cover:.0%} of the prescription"


def publish(
    folder: Path,
    request: MapRequest,
    ground: GroundMap,
    error_m: float,
    place: Place,
    mosaic: Mosaic | None = None,
    progress: Progress = quietly,
) -> Summary:
    totals = ground.totals()
    states = [state for state in totals.state_m2 if ground.products or state in SURVEY_STATES]
    hectares = {state_name(state, ground): totals.state_m2[state] / HECTARE_M2 for state in states}
    summary = Summary(hectares, totals.weed_m2, totals.wetted_m2, request.buffer_m + error_m, {})
    write_layer(folder / "weeds", weed_layer(ground, progress))
    write_states(folder / "weeds.tif", ground)
    if place.refusal is None:
        prescription = _write_prescriptions(folder, request, ground, place, summary)
        name = request.source.resolve().name
        write_map_page(folder / "map.html", ground, prescription, place.zones, summary.lines(), mosaic, name)
    else:
        asked = request.rate_l_ha or (request.rig and not request.tlog)  # with --tlog, a rig may be just the camera
        (summary.skipped if asked else summary.notes).append(f"{place.refusal} No prescription or mission was written.")
    return summary


def _write_prescriptions(
    folder: Path, request: MapRequest, ground: GroundMap, place: Place, summary: Summary
) -> PrescriptionGrid:
    rate_l_ha, sprayer = place.rate_l_ha, place.rig.products if place.rig else ()

    @functools.lru_cache(maxsize=1)
    def prescription_at(cell_m: float, most_cells: int) -> PrescriptionGrid:
        return prescribe(ground, place.zones, cell_m, summary.buffer_m, most_cells, sprayer)

    prescription = prescription_at(request.prescription_cell_m, MOST_CELLS)
    summary.prescriptions["prescription"] = _dose(prescription, rate_l_ha)
    write_layer(folder / "prescription", prescription_layer(prescription, rate_l_ha, place.crop))
    if rate_l_ha is None:
        summary.notes.append("No rate GeoTIFF was written, since there is no --rate.")
    else:
        write_rates(folder / "prescription.tif", prescription, rate_l_ha)
        fields = [part for part in parts_of(shapely.union_all(place.fields)) if part.intersects(prescription.outline)]
        for name in request.terminals:
            fitted = write_terminal(folder, TERMINALS[name], prescription_at, prescription.cell_m, rate_l_ha, fields)
            summary.prescriptions[name] = _dose(fitted, rate_l_ha)
        if "agras" in request.terminals and not fields:
            summary.notes.append("DJI has no field outline, since there is no --boundary. Use the controller's.")
    if not prescription.area_ha:
        summary.notes.append("The prescription sprays nothing.")
    else:
        if place.crop != FALLOW:
            summary.notes.append("A prescription wets the crop around each weed. Use a product that is safe for it.")
        _write_missions(folder, prescription, place, request, summary)
    return prescription


def _dose(prescription: PrescriptionGrid, rate_l_ha: float | None) -> Dose:
    return Dose(
        round(prescription.cell_m, 6),
        prescription.area_ha,
        rate_l_ha and rate_l_ha * prescription.area_ha,
        prescription.left_out_m2,
    )


def _write_missions(
    folder: Path, prescription: PrescriptionGrid, place: Place, request: MapRequest, summary: Summary
) -> None:
    if place.rig is None or place.zones.field is None:
        summary.notes.append("No mission was written. It needs the sprayer's --rig, and a --boundary.")
        return
    # MAVLink's definitions take as long to import as a photo does to map.
    from spotwing.pages.plan import write_plan_page
    from spotwing.planning.files import write_missions
    from spotwing.planning.missions import plan_prescription

    try:
        plan = plan_prescription(prescription, place.zones, place.rig, request.home, place.rate_l_ha)
    except InputError as error:  # the maps took long to make, and are sound
        summary.skipped.append(f"{error} No mission was written.")
        return
    summary.notes += plan.notes
    summary.missions_m, summary.mission_cover = [sortie.length_m for sortie in plan.sorties], plan.covered_share
    if plan.sorties:
        write_missions(folder, plan, place.rig)
        write_plan_page(folder / "plan.html", plan, place.rig)
    else:
        summary.notes.append("No mission was written: the boom reaches no weed that the rig has a product for.")
