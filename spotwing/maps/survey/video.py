"""Maps a video with its flight log or its subtitles, from frames that overlap by about half."""

import itertools
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from edge.camera.video import read_timed_video
from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.problems import grouped
from edge.vision.evidence import Region
from edge.vision.model import Picture
from spotwing.maps.survey.logs.subtitles import Subtitles
from spotwing.maps.survey.logs.telemetry_log import TelemetryLog
from spotwing.maps.survey.overlaps.agreement import Fixed
from spotwing.maps.survey.overlaps.scans import open_scans
from spotwing.maps.survey.shots import Shot
from spotwing.maps.survey.surveyor import Survey, Surveyor

EVERY_S = 0.1
STEP = 0.4  # of the picture's shorter side, travelled between two frames
DOUBT_S = 0.05  # of a start found by eye: a frame or two
AIRBORNE = 0.5  # of the rig's working height; frames below it are take-off and landing
ON_THE_GROUND_M = 1.0  # above the take-off point, where no rig gives a working height

FramePlacer = Callable[[str, float, tuple[int, int]], Shot | None]  # by name, time and size; None on the ground


def by_log(path: Path, log: TelemetryLog, start: float | datetime | None) -> FramePlacer:
    if start is None:
        raise InputError(f"{path}: a video has no clock. Give --start with the moment of its first frame.")
    start_s = log.time_of(start)

    def place(name: str, time_s: float, size: tuple[int, int]) -> Shot | None:
        log.check_size(name, size)
        return None if log.is_below(start_s + time_s, AIRBORNE) else log.shot_at(name, start_s + time_s, DOUBT_S)

    return place


def by_subtitles(subtitles: Subtitles) -> FramePlacer:
    def place(name: str, time_s: float, size: tuple[int, int]) -> Shot | None:
        return None if abs(subtitles.height_m(time_s)) < ON_THE_GROUND_M else subtitles.shot_at(name, time_s, size)

    return place


def map_video(path: Path, surveyor: Surveyor, place: FramePlacer, travelled_m: float, fixed: Fixed) -> Survey:
    problems: list[str] = []
    damage: list[str] = []
    frames = _frames(path, surveyor, place, problems, damage)
    if (first := next(frames, None)) is None:
        causes = [*damage, *(line.partition(" The same goes")[0] for line in grouped(problems))]
        raise InputError("\n".join(causes) or f"{path}: has no frame at the working height. Check --start.")
    shot, rgb = first
    shots: list[Shot] = []
    width_m = max(rgb.shape) * shot.gsd_mm / 1000
    local_frame = LocalFrame(shot.latitude_deg, shot.longitude_deg)
    ground = surveyor.new_map(local_frame, shot.gsd_mm, travelled_m * width_m, rgb.size)
    with open_scans(surveyor, ground, round(travelled_m / (STEP * width_m))) as scans:
        for shot, rgb in surveyor.progress(itertools.chain([first], frames), "Scanning", None):
            scans.add_thumbnail(len(shots), rgb, shot.view(local_frame))
            scans.add(len(shots), rgb, Region(0, 0, *rgb.shape[1::-1]), shot.view(local_frame))
            shots.append(shot)
        views, skipped, notes, error_m = scans.reconcile(range(len(shots)), shots, fixed)
        if not views:
            raise InputError("\n".join(grouped(skipped)))
        mosaic = scans.place(views)
    if problems:
        skipped.append(f"{problems[0]} In all, {len(problems) * EVERY_S:.1f} s of the video were left out.")
    return Survey(ground, error_m, len(views), skipped + damage, notes, mosaic)


def _frames(
    path: Path, surveyor: Surveyor, place: FramePlacer, problems: list[str], damage: list[str]
) -> Iterator[tuple[Shot, Picture]]:
    last: Shot | None = None
    try:
        for time_s, rgb in read_timed_video(path, EVERY_S):
            try:
                if (shot := place(f"{path} at {time_s:.1f} s", time_s, (rgb.shape[1], rgb.shape[0]))) is None:
                    continue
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
