"""Maps a video with its telemetry log, from frames that overlap by about half."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from edge.camera.video import read_timed_video
from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.vision.evidence import Region
from edge.vision.model import Picture
from spotwing.maps.survey.shots import Shot
from spotwing.maps.survey.surveyor import Survey, Surveyor
from spotwing.maps.survey.telemetry_log import TelemetryLog

EVERY_S = 0.1
STEP = 0.4  # of the picture's shorter side, travelled between two frames
DOUBT_S = 0.05  # of a start found by eye: a frame or two
AIRBORNE = 0.5  # of the rig's working height; frames below it are take-off and landing


def map_video(
    path: Path, surveyor: Surveyor, log: TelemetryLog, start: float | datetime | None, error_m: float | None = None
) -> Survey:
    if start is None:
        raise InputError(f"{path}: a video has no clock. Give --start with the moment of its first frame.")
    problems: list[str] = []
    damage: list[str] = []
    ground, count, worst_m = None, 0, 0.0
    for shot, rgb in surveyor.progress(
        _frames(path, surveyor, log, log.time_of(start), problems, damage), "Mapping", None
    ):
        if ground is None:
            area_m2 = log.travelled_m * max(rgb.shape) * shot.gsd_mm / 1000
            ground = surveyor.new_map(LocalFrame(shot.latitude_deg, shot.longitude_deg), shot.gsd_mm, area_m2, rgb.size)
        for marks in surveyor.scan(rgb, Region(0, 0, *rgb.shape[1::-1]), shot.view(ground.local_frame), ground.cell_m):
            ground.mark(marks)
        count, worst_m = count + 1, max(worst_m, shot.error_m)
    if ground is None:
        raise InputError([*damage, *problems, f"{path}: has no frame at the working height. Check --start."][0])
    skipped = [f"{problems[0]} In all, {len(problems) * EVERY_S:.1f} s of the video were left out."] if problems else []
    return Survey(ground, worst_m if error_m is None else error_m, count, skipped + damage, [])


def _frames(
    path: Path, surveyor: Surveyor, log: TelemetryLog, start_s: float, problems: list[str], damage: list[str]
) -> Iterator[tuple[Shot, Picture]]:
    last: Shot | None = None
    try:
        for time_s, rgb in read_timed_video(path, EVERY_S):
            log.check_size(str(path), (rgb.shape[1], rgb.shape[0]))
            if log.is_below(start_s + time_s, AIRBORNE):
                continue
            try:
                shot = log.shot_at(f"{path} at {time_s:.1f} s", start_s + time_s, DOUBT_S)
                surveyor.check_scale(shot.name, shot.gsd_mm, shot.pose.above_ground_m)
            except InputError as error:
                problems.append(str(error))
                continue
            step_m = STEP * min(rgb.shape[:2]) * shot.gsd_mm / 1000
            if last is None or abs(shot.view(LocalFrame(last.latitude_deg, last.longitude_deg)).pose.place) >= step_m:
                last = shot
                yield shot, rgb
    except InputError as error:
        damage.append(str(error))
