"""Tells what kind of thing is to be mapped, and maps it."""

import functools
from collections.abc import Callable
from pathlib import Path

from edge.bundle.manifest import Manifest
from edge.camera.photos import find_photos, is_photo
from edge.class_names import FALLOW
from edge.errors import InputError
from edge.files import find_files
from edge.ground.local_frame import LocalFrame
from edge.log.records import HEADER_NAME
from edge.vision.loading import load_model
from edge.vision.model import Resources
from models.datasets.survey.orthomosaic import is_orthomosaic
from models.training.progress import Progress
from spotwing.maps.request import MapRequest
from spotwing.maps.survey.geotags import Given
from spotwing.maps.survey.mosaic import map_orthomosaic
from spotwing.maps.survey.overlaps.agreement import Fixed
from spotwing.maps.survey.photos import by_geotags, map_photos
from spotwing.maps.survey.surveyor import Survey, Surveyor, weed_marker
from spotwing.scanning.sources import is_video


def map_survey(
    request: MapRequest,
    check_place: Callable[[LocalFrame], None],
    progress: Progress,
    check_model: Callable[[Manifest], None] = lambda manifest: None,
) -> tuple[Survey, str]:
    """Return the survey, and the crop that its model was made for."""
    source = request.source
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
    _check_options(request, mosaic)

    # Photos and windows take a thread each. A video's frames come one by one, so its threads share each frame.
    tile_threads, threads = (request.threads, 1) if video else (1, request.threads)
    model = load_model(request.model, Resources(tile_threads, request.memory_mb, request.provider))
    check_model(model.manifest)
    marker = weed_marker(model, request.weeds, request.threshold)
    surveyor = Surveyor(model, marker, threads, request.prescription_cell_m, progress, check_place)
    survey = map_orthomosaic(photos[0], surveyor) if mosaic else _map_pictures(request, photos, surveyor)
    if request.position_error_m is not None:
        survey = survey._replace(error_m=request.position_error_m)
    elif mosaic:
        survey.notes.append(
            "An orthomosaic does not say how well it is placed, so the buffer is wider. "
            "With RTK, give --position-error-m."
        )
    return survey, model.manifest.crop or FALLOW


def _map_pictures(request: MapRequest, photos: list[Path], surveyor: Surveyor) -> Survey:
    """Map the photos or, if there are none, the video. MAVLink and FFmpeg are imported only where they are needed."""
    given, log = request.given, None
    fixed = Fixed(given.height_m is not None, isinstance(given.heading, int | float), given.heading is not None)
    placer = functools.partial(by_geotags, given)
    if request.tlog and request.rig:
        from spotwing.maps.survey.logs.telemetry_log import TelemetryLog, by_telemetry

        log = TelemetryLog(request.tlog, request.rig, given.height_m)
        placer = functools.partial(by_telemetry, log, request.start)
    if photos:
        return map_photos(photos, surveyor, placer, fixed)
    from spotwing.maps.survey.logs.subtitles import Subtitles
    from spotwing.maps.survey.video import by_log, by_subtitles, map_video

    if log:
        return map_video(request.source, surveyor, by_log(request.source, log, request.start), log.travelled_m, fixed)
    subtitles = Subtitles(request.source, given)
    return map_video(request.source, surveyor, by_subtitles(subtitles), subtitles.travelled_m, fixed)


def _nothing_to_map(source: Path) -> str:
    if source.suffix.lower() in (".tlog", ".bin"):
        return f"{source}: holds no pictures. Name the photos or the video, and give this file as --tlog."
    if source.is_dir() and any(map(is_video, find_files(source))):
        return f"{source}: holds no photos. To map a video, name the file itself."
    return f"{source}: neither photos, a video, a GeoTIFF nor one flight's log folder."


def _check_options(request: MapRequest, mosaic: bool) -> None:
    source, given = request.source, request.given
    if mosaic and (request.tlog or given != Given()):
        raise InputError(f"{source}: an orthomosaic is already placed. Leave out --tlog and the options for photos.")
    if sum((given.height_m is not None, given.ground_m is not None, bool(given.takeoff_m))) > 1:
        raise InputError("--height-m, --ground-m and --takeoff-m: each sets the height in its own way. Give one.")
    if request.tlog and request.rig is None:
        raise InputError(f"{request.tlog}: does not describe the camera. Give --rig, with its lens and mount.")
    if request.tlog and given._replace(height_m=None) != Given():
        raise InputError(
            f"{request.tlog}: with --tlog, the rig gives the lens and the log the pose. Only --height-m applies."
        )
    if request.start is not None and not request.tlog:
        raise InputError("--start: ties pictures to a telemetry log. Give --tlog too.")
