"""Chooses the frames to save, and hands them to a thread so that vision never waits for the disk."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg

from edge.camera.frames import Frame
from edge.files import find_files
from edge.flight.perception.capture.geotags import geotagged
from edge.flight.perception.capture.quota import Quota
from edge.ground.pose import Pose
from edge.log import frames
from edge.log.reader import FlightLog
from edge.log.records import Anchor, Look
from edge.rig.geometry import geometry_at
from edge.rig.schema import Rig
from edge.vision.evidence import Region

QUALITY = 92


def spacing_m(rig: Rig) -> float:
    """Return the travel between saved frames. By default all ground shows ahead of the boom in one, as replay needs."""
    if rig.log.frames_every_m is not None:
        return rig.log.frames_every_m
    geometry = geometry_at(rig, rig.vehicle.speed_m_s)
    return min(geometry.ahead_m, geometry.gsd_mm / 1000 * min(rig.lens.width_px, rig.lens.height_px)) / 2


class Recorder:
    """A watcher of vision."""

    def __init__(self, rig: Rig, flight: Path) -> None:
        self._rig, self._flight = rig, flight
        self._quota = Quota(flight, find_files(flight / frames.FOLDER), rig.log.frames_mb, "log.frames_mb")
        self._pixels = np.empty((rig.lens.height_px, rig.lens.width_px, 3), np.uint8)
        self._writer = ThreadPoolExecutor(1, "frames")
        self._saving: Future[bool] | None = None
        self._anchor: Anchor | None = None
        self._every_m, self._saved_at = spacing_m(rig), complex(math.inf)

    def __call__(self, frame: Frame, look: Look) -> None:
        rig, pose = self._rig, look.pose
        if self._saving is not None and not (self._saving.done() and self._saving.result()):
            return  # busy, or out of room for good
        if pose is None or look.hold or not rig.limits.lowest_m <= pose.above_ground_m <= rig.limits.highest_m:
            return
        if abs(pose.place - self._saved_at) >= self._every_m:
            self._saved_at = pose.place
            np.copyto(self._pixels, frame.pixels([Region(0, 0, rig.lens.width_px, rig.lens.height_px)]))
            self._saving = self._writer.submit(self._save, frames.frame_path(self._flight, look), pose)

    def wait(self) -> None:
        """Wait until the frame in hand is on the disk."""
        if self._saving is not None:
            self._saving.result()

    def _save(self, path: Path, pose: Pose) -> bool:
        jpeg = simplejpeg.encode_jpeg(self._pixels, QUALITY, colorsubsampling="420")
        self._anchor = self._anchor or FlightLog(self._flight).anchor()
        return self._quota.write(path, geotagged(jpeg, pose, self._anchor) if self._anchor else jpeg)
