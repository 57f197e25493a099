"""Tells what kind of thing is to be mapped, and maps it."""

import functools
from collections.abc import Callable
from pathlib import Path

from edge.bundle.manifest import Manifest
from edge.camera.photos import find_photos, is_photo
from edge.errors import InputError
from edge.files import find_files
from edge.ground.local_frame import LocalFrame
from edge.log.records import HEADER_NAME
from edge.rig.schema import FALLOW
from edge.vision.loading import load_model
from edge.vision.model import Resources
from models.datasets.survey.orthomosaic import is_orthomosaic
from models.training.progress import Progress
from spotwing.maps.request import MapRequest
from spotwing.maps.survey.geotags import Given
from spotwing.maps.survey.mosaic import map_orthomosaic
from spotwing.maps.survey.photos import by_geotags, map_photos
from spotwing.maps.survey.surveyor import Survey, Surveyor, weed_marking
from spotwing.scanning.sources import is_video


def map_survey(
    request: MapRequest,
    check_place: Callable[[LocalFrame], None],
    progress: Progress,
    check_model: Callable[[Manifest], None] = lambda manifest: None,
) -> tuple[Survey, str]:
    """Return the survey, and the crop that its model was made for."""
    source, error_m = request.source, request.position_error_m
    photos = find_photos(source) if source.is_dir() else [source] * is_photo(source)
    video = not photos and is_video(source)
    if flights := sorted(source.glob(f"*/{HEADER_NAME}")):
        raise InputError(f"{source}: holds flight logs. Name one of them, such as {flights[-1].parent}.")
    if not photos and not video:
        raise InputError(_nothing_to_map(source))
    mosaic = bool(photos) and is_orthomosaic(photos[0])
    if mosaic and len(photos) > 1:
        raise InputError(f"{source}: holds the GeoTIFF {photos[0].name} among other pictures. Name one orthomosaic.")
    if request.model is None:
        raise InputError(f"{source}: needs --model, made for this crop. To a soybean model, maize is a grass weed.")
    _check_options(request, video, mosaic)

    # Photos and windows take a thread each. A video's frames come one by one, so its threads share each frame.
    tile_threads, threads = (request.threads, 1) if video else (1, request.threads)
    model = load_model(request.model, Resources(tile_threads, request.memory_mb, request.provider))
    check_model(model.manifest)
    marking = weed_marking(model, request.weeds, request.threshold)
    surveyor = Surveyor(model, marking, threads, request.prescription_cell_m, progress, check_place)
    if mosaic:
        survey = map_orthomosaic(photos[0], surveyor, error_m)
    elif request.tlog and request.rig:
        from spotwing.maps.survey.telemetry_log import TelemetryLog, by_telemetry

        log = TelemetryLog(request.tlog, request.rig, request.given.height_m)
        if video:
            from spotwing.maps.survey.video import map_video

            survey = map_video(source, surveyor, log, request.start, error_m)
        else:
            survey = map_photos(photos, surveyor, functools.partial(by_telemetry, log, request.start), error_m)
    else:
        survey = map_photos(photos, surveyor, functools.partial(by_geotags, request.given), error_m)
    return survey, model.manifest.crop or FALLOW


def _nothing_to_map(source: Path) -> str:
    if source.suffix.lower() == ".tlog":
        return f"{source}: holds no pictures. Name the photos or the video, and give this file as --tlog."
    if source.is_dir() and any(map(is_video, find_files(source))):
        return f"{source}: holds no photos. To map a video, name the file itself."
    return f"{source}: neither photos, a video, a GeoTIFF nor one flight's log folder."


def _check_options(request: MapRequest, video: bool, mosaic: bool) -> None:
    source, given = request.source, request.given
    if mosaic and (request.tlog or given != Given()):
        raise InputError(f"{source}: an orthomosaic is already placed. Leave out --tlog and the options for photos.")
    if video and not request.tlog:
        raise InputError(f"{source}: a video has no positions. Give --tlog with the flight's telemetry log.")
    if request.tlog and request.rig is None:
        raise InputError(f"{request.tlog}: does not describe the camera. Give --rig, with its lens and mount.")
    if request.tlog and given._replace(height_m=None) != Given():
        raise InputError(
            f"{request.tlog}: with --tlog, the rig gives the lens and the log the pose. Only --height-m applies."
        )
    if request.start is not None and not request.tlog:
        raise InputError("--start: ties pictures to a telemetry log. Give --tlog too.")
