"""The whole of `spotwing map`: from a survey or a flight log to a folder of maps."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import rasterio
import shapely

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.ground.zones.permitted import Zones
from edge.log.reader import FlightLog
from edge.log.records import HEADER_NAME
from edge.rig.schema import FALLOW, Field, Rig
from edge.rig.site import Site, read_outlines, require_near
from edge.spray.interlocks import Limits
from models.datasets.survey.orthomosaic import CACHE_BYTES
from models.training.progress import Progress, quietly
from spotwing.maps.exports.layers import applied_layer, footprint_layer
from spotwing.maps.exports.terminals import TERMINALS
from spotwing.maps.exports.vectors import write_layer
from spotwing.maps.flights import map_flight
from spotwing.maps.outputs import Place, Summary, publish
from spotwing.maps.request import MapRequest
from spotwing.maps.survey.geotags import Given

OUTPUTS = (
    "weeds.*",
    "prescription.*",
    "as-applied.*",
    "dry-run.*",
    "photos.geojson",
    "mission*.plan",
    "mission*.waypoints",
)


def make_maps(request: MapRequest, progress: Progress = quietly) -> Summary:
    request.source.stat()
    make = _from_flight if (request.source / HEADER_NAME).exists() else _from_survey
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), _staging(request) as folder:
        summary = make(request, folder, progress)
        summary.files = sorted(path.name for path in folder.iterdir())
    return summary


def _from_survey(request: MapRequest, folder: Path, progress: Progress) -> Summary:
    from spotwing.maps.sources import map_survey

    rate_l_ha = _rate_l_ha(request, request.rig)
    site, check_place = _read_site(request)
    survey, crop = map_survey(request, check_place, progress)
    local_frame = survey.ground.local_frame
    if not any(survey.ground.tiles()):
        raise InputError(f"{request.source}: shows no ground: it is empty or transparent all over.")
    place = Place(
        _zones(request, site, local_frame, request.rig), site.in_metres(local_frame)[0], crop, request.rig, rate_l_ha
    )
    summary = publish(folder, request, survey.ground, survey.error_m, place, progress)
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
    log = FlightLog(request.source)
    flight = map_flight(log, request.prescription_cell_m, request.weeds, progress)
    if flight is None or not any(flight.ground.tiles()):
        raise InputError(f"{request.source}: the vehicle never flew with a position fix, so there is nothing to map.")
    ground, rig, note = flight.ground, request.rig or flight.rig, log.header.model
    check_place(ground.local_frame)
    added = _zones(request, site, ground.local_frame, rig)
    no_spray = shapely.union_all([flight.zones.no_spray, added.no_spray])
    zones = Zones(flight.zones.field if added.field is None else added.field, no_spray or None)
    fields = site.in_metres(ground.local_frame)[0] or [flight.zones.field]
    crop = (note.crop or FALLOW) if note else flight.rig.field.crop
    error_m = flight.rig.limits.position_error_m if request.position_error_m is None else request.position_error_m
    summary = publish(
        folder, request, ground, error_m, Place(zones, fields, crop, rig, _rate_l_ha(request, rig)), progress
    )
    write_layer(folder / "as-applied", applied_layer(ground))
    if not log.header.wet:
        write_layer(folder / "dry-run", applied_layer(ground, flight.planned))
    if flight.unplaced_s >= 0.05:
        summary.notes.append(
            f"Valves were open for {flight.unplaced_s:.1f} s with no position. No map shows that spray."
        )
    return summary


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


@contextmanager
def _staging(request: MapRequest) -> Iterator[Path]:
    """Yield a folder whose contents move into `out` once they are all written. Earlier maps are never replaced."""
    out = request.out
    names = (*OUTPUTS, *(TERMINALS[name].folder for name in request.terminals))
    if taken := next((path for name in names for path in out.glob(name)), None):
        raise InputError(f"{taken}: is from an earlier map. Name a new folder with --out, or delete the old maps.")
    new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as scratch:
            yield Path(scratch)
            for path in Path(scratch).iterdir():
                path.rename(out / path.name)
    finally:
        if new:
            with suppress(OSError):  # it is not empty
                out.rmdir()
