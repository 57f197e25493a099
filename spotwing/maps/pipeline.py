"""The whole of `spotwing map`: from a survey or a flight log to a folder of maps."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
import shapely

from edge.bundle.manifest import Manifest
from edge.class_names import FALLOW
from edge.errors import InputError
from edge.files import staging
from edge.flight.startup import note_of
from edge.ground.cell_set import CellSet
from edge.ground.local_frame import LocalFrame
from edge.ground.origin import Origin
from edge.ground.zones.permitted import Zones
from edge.log.reader import FlightLog
from edge.log.records import HEADER_NAME
from edge.log.treated_ground import TreatedGround
from edge.rig.file import rig_from
from edge.rig.schema import Field, Rig
from edge.rig.site import Site, read_outlines, require_near
from edge.spray.dose import NO_STROKES
from edge.spray.interlocks import Limits
from models.datasets.survey.orthomosaic import CACHE_BYTES
from models.training.progress import Progress, quietly
from spotwing.maps.exports.layers import applied_layer, footprint_layer
from spotwing.maps.exports.terminals import TERMINALS
from spotwing.maps.exports.vectors import write_layer
from spotwing.maps.flights import FlightMap, map_flight
from spotwing.maps.flights.chart import NOWHERE
from spotwing.maps.flights.grids import cause_grid, ground_map, paint_bits
from spotwing.maps.flights.losses import damage_in, damage_of, faults_in, notes_on
from spotwing.maps.flights.restarts import logs_of_flight
from spotwing.maps.outputs import Place, Summary, publish
from spotwing.maps.request import MapRequest
from spotwing.maps.sprayer_checks import reason_not_to_prescribe
from spotwing.maps.survey.geotags import Given
from spotwing.pages.report.pictures import pictures_of

OUTPUTS = (
    "weeds.*",
    "prescription.*",
    "as-applied.*",
    "dry-run.*",
    "photos.geojson",
    "map.html",
    "plan.html",
    "mission*.*",
)


def make_maps(request: MapRequest, progress: Progress = quietly) -> Summary:
    request.source.stat()
    make = _from_flight if (request.source / HEADER_NAME).exists() else _from_survey
    names = (*OUTPUTS, *(TERMINALS[name].folder for name in request.terminals))
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), staging(request.out, names, "map") as folder:
        summary = make(request, folder, progress)
        summary.files = sorted(path.name for path in folder.iterdir())
    return summary


def _from_survey(request: MapRequest, folder: Path, progress: Progress) -> Summary:
    from spotwing.maps.sources import map_survey

    rate_l_ha = _rate_l_ha(request, request.rig)
    site, check_place = _read_site(request)
    refusals: list[str | None] = []

    def check_model(manifest: Manifest) -> None:
        refusals.append(reason_not_to_prescribe(request, request.rig, note_of(manifest), manifest.crop or FALLOW))

    survey, crop = map_survey(request, check_place, progress, check_model)
    local_frame = survey.ground.local_frame
    if not any(survey.ground.tiles()):
        raise InputError(f"{request.source}: shows no ground: it is empty or transparent all over.")
    zones, fields = _zones(request, site, local_frame, request.rig), site.in_metres(local_frame)[0]
    place = Place(zones, fields, crop, request.rig, rate_l_ha, refusals[0])
    summary = publish(folder, request, survey.ground, survey.error_m, place, survey.mosaic, progress)
    if survey.footprints:
        write_layer(folder / "photos", footprint_layer(local_frame, survey.footprints), [".geojson"])
    summary.pictures, summary.skipped, summary.notes = (
        survey.pictures,
        survey.skipped + summary.skipped,
        survey.notes + summary.notes,
    )
    return summary


def _from_flight(request: MapRequest, folder: Path, progress: Progress) -> Summary:
    if request.model or request.threshold or request.tlog or request.given != Given():
        raise InputError(
            f"{request.source}: a flight log has its own findings and poses. Leave out --model, --threshold, --tlog "
            "and the options for photos; `spotwing replay` tries another model."
        )
    site, check_place = _read_site(request)
    logs, apart = logs_of_flight(FlightLog(request.source))
    flown, note = rig_from(logs[0].header.rig, str(request.source)), logs[0].header.model
    crop = (note.crop or FALLOW) if note else flown.field.crop
    rig = request.rig or flown
    refusal, rate_l_ha = reason_not_to_prescribe(request, rig, note, crop), _rate_l_ha(request, rig)
    flight = map_flight(*logs, coarse_cell_m=request.prescription_cell_m, weeds=request.weeds, progress=progress)
    if flight is None or flight.anchor is NOWHERE or not (flight.passed or flight.findings.looked):
        never = f"{request.source}: the vehicle never flew with a position fix, so there is nothing to map."
        raise InputError(" ".join(damage_in(flight) if flight else damage_of(logs)) or never)
    check_place(flight.local_frame)
    ground, causes = ground_map(flight), cause_grid(flight)
    write_layer(folder / "as-applied", applied_layer(ground, causes=causes if flight.header.wet else None))
    if not flight.header.wet:
        write_layer(folder / "dry-run", applied_layer(ground, paint_bits(flight.sprayed), causes))

    paint_bits(_sprayed_since(flight, request.source), ground.earlier)
    added, margin_m = _zones(request, site, ground.local_frame, rig), flight.margin_m
    field, no_spray = shapely.buffer([flight.zones.field, flight.zones.no_spray], [-margin_m, margin_m])
    zones = Zones(field if added.field is None else added.field, shapely.union_all([no_spray, added.no_spray]) or None)
    fields = site.in_metres(ground.local_frame)[0] or [flight.zones.field]
    error_m = request.position_error_m
    if error_m is None:  # version 1 logged no margin, and allowed the rig's limit
        error_m = margin_m or flown.limits.position_error_m
    place = Place(zones, fields, crop, rig, rate_l_ha, refusal)
    summary = publish(folder, request, ground, error_m, place, pictures_of(flight).ground, progress)
    summary.skipped += damage_in(flight)
    summary.notes += [*faults_in(flight), *notes_on(flight, apart)]
    return summary


def _sprayed_since(flight: FlightMap, source: Path) -> list[CellSet]:
    """Return what later flights that log to the same folder have sprayed, by product."""
    hours, names = flight.rig.aim.treat_again_h, [product.name for product in flight.rig.products]
    barred_until_s = flight.ticks.ends_s[-1] + flight.anchor.unix_offset_s + 3600 * hours
    batches = TreatedGround(source.resolve().parent, hours).strokes(names, Origin(*flight.local_frame), barred_until_s)
    return flight.treated_cells(np.concatenate([NO_STROKES, *batches]))


def _rate_l_ha(request: MapRequest, rig: Rig | None) -> float | None:
    rate_l_ha = request.rate_l_ha or (rig.products[0].rate_l_ha if rig and len(rig.products) == 1 else None)
    if request.terminals and rate_l_ha is None:
        raise InputError(
            f"--for {request.terminals[0]}: a terminal needs a rate. Give --rate, in litres of mix a hectare."
        )
    return rate_l_ha


def _read_site(request: MapRequest) -> tuple[Site, Callable[[LocalFrame], None]]:
    """Return the outlines that the options and the rig name, and a check that they are of the mapped place."""
    field = request.rig.field if request.rig else Field()
    boundary = request.boundary or (Path(field.boundary) if field.boundary else None)
    no_spray = [*request.no_spray, *map(Path, field.no_spray)]
    site = read_outlines(boundary, no_spray)
    files = {boundary: site.fields} if boundary else {path: read_outlines(None, [path]).no_spray for path in no_spray}
    return site, functools.partial(_check_place, files)


def _check_place(files: dict[Path, tuple[shapely.Geometry, ...]], local_frame: LocalFrame) -> None:
    for path, shapes in files.items():
        require_near(
            path, shapes, [shapely.Point(local_frame.longitude_deg, local_frame.latitude_deg)], "the mapped ground"
        )


def _zones(request: MapRequest, site: Site, local_frame: LocalFrame, rig: Rig | None) -> Zones:
    field, limits = (rig.field, rig.limits) if rig else (Field(), Limits())
    buffer_m = field.buffer_m if request.no_spray_buffer_m is None else request.no_spray_buffer_m
    return Zones.around(*site.in_metres(local_frame), buffer_m, limits.position_error_m)
