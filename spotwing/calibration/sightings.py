"""Where the markers showed in a dry flight's saved frames, and where the vehicle was."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.ground.optics import Lens
from edge.ground.pose import Floats, PoseHistory
from edge.log.frames import frame_path
from edge.log.reader import FlightLog
from edge.log.records import Look
from spotwing.calibration.targets import find_markers


class MarkerSighting(NamedTuple):
    marker: int
    corners: Floats  # (4, 2) pixels
    stamp_s: float  # the camera's own, before any delay is taken off
    epoch: int


def poses_of(log: FlightLog) -> PoseHistory:
    poses = PoseHistory(keep_s=math.inf)
    for tick in log.ticks():
        if tick.pose is not None:
            poses.add(tick.pose)
    return poses


def saved_looks(log: FlightLog) -> list[Look]:
    looks = [look for look in log.looks() if frame_path(log.folder, look).exists()]
    if not looks:
        raise InputError(
            f"{log.folder}: has no saved frames. Set log.frames_mb = 2000 and log.frames_every_m = 0.5, and fly again."
        )
    return looks


def sightings_in(log: FlightLog, looks: Iterable[Look], lens: Lens, say: Callable[[str], None]) -> list[MarkerSighting]:
    flown_delay_s = log.header.rig["camera"]["delay_ms"] / 1000
    sightings = []
    for look in looks:
        path = frame_path(log.folder, look)
        try:
            rgb = read_photo(path)
        except InputError as error:
            say(str(error))
            continue
        if rgb.shape[:2] != (lens.height_px, lens.width_px):
            raise InputError(
                f"{path}: is {rgb.shape[1]}x{rgb.shape[0]}, but the rig's lens is {lens.width_px}x{lens.height_px}. "
                "Name the rig that flew."
            )
        stamp_s = look.exposed_s + flown_delay_s
        sightings += [MarkerSighting(*found, stamp_s, look.epoch) for found in find_markers(rgb).items()]
    return sightings
