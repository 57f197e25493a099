"""Chooses the frames to save, and hands them to a thread so that vision never waits for the disk."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Thread

import numpy as np
import simplejpeg

from edge.camera.frames import Frame
from edge.files import find_files
from edge.flight.perception.capture import drafts
from edge.flight.perception.capture.geotags import geotagged
from edge.flight.perception.capture.quota import Quota
from edge.ground.pose import Pose
from edge.ground.projection import View
from edge.log import frames
from edge.log.reader import FlightLog
from edge.log.records import Anchor, Look
from edge.rig.geometry import geometry_at
from edge.rig.schema import Rig
from edge.vision.evidence import Region
from edge.vision.model import Model

QUALITY = 92
FRAMES_SHARE = 0.95  # of the quota; the rest is for their drafts
SURE_SCORE = 180  # of 255
DOUBTFUL_SHARE = 0.25
SOONER = 2  # times, for a doubtful frame


def spacing_m(rig: Rig) -> float:
    """Return the travel between saved frames. By default all ground shows ahead of the boom in one, as replay needs."""
    if rig.log.frames_every_m is not None:
        return rig.log.frames_every_m
    geometry = geometry_at(rig, rig.vehicle.speed_m_s)
    return min(geometry.ahead_m, geometry.gsd_mm / 1000 * min(rig.lens.width_px, rig.lens.height_px)) / 2


def doubt_of(look: Look, boxes: bool) -> float:
    """Return the share of the classed ground that was unlike the training, or that no class clearly won."""
    doubtful = cells = 0
    for patch in look.patches:
        scores, seen = patch.unpack()
        best = scores.max(axis=2)
        unsure = (best < SURE_SCORE) & ((best > 0) | (not boxes))  # a detector scores bare ground zero
        doubtful, cells = doubtful + int(np.count_nonzero(unsure | ~seen)), cells + seen.size
    return doubtful / max(cells, 1)


class Recorder:
    """A watcher of vision. `model` also labels drafts; with none, only frames are saved."""

    def __init__(self, rig: Rig, flight: Path, model: Model | None = None) -> None:
        self._rig, self._flight, self._boxes = rig, flight, model is not None and model.manifest.task == "boxes"
        saved = [*find_files(flight / frames.FOLDER), *find_files(flight / drafts.FOLDER)]
        self._quota = Quota(flight, saved, rig.log.frames_mb)
        self._drafter = model and drafts.Drafter(model, flight, self._quota)
        self._pixels = np.empty((rig.lens.height_px, rig.lens.width_px, 3), np.uint8)
        self._writer = ThreadPoolExecutor(1, "frames")
        self._saving: Future[bool] | None = None
        self._anchor: Anchor | None = None
        self._every_m, self._saved_at, self._drafted_at = spacing_m(rig), complex(math.inf), complex(math.inf)
        if self._drafter:
            Thread(target=self._drafter.work, name="drafts", daemon=True).start()

    def __call__(self, frame: Frame, look: Look) -> None:
        rig, pose = self._rig, look.pose
        if self._saving is not None and not (self._saving.done() and self._saving.result()):
            return  # busy, or out of room for good
        if pose is None or look.hold or not rig.limits.lowest_m <= pose.above_ground_m <= rig.limits.highest_m:
            return
        moved_m = abs(pose.place - self._saved_at)
        if moved_m < self._every_m / SOONER:
            return
        doubt = doubt_of(look, self._boxes) if self._drafter else 0.0
        if moved_m < self._every_m and doubt < DOUBTFUL_SHARE:
            return
        whole = Region(0, 0, rig.lens.width_px, rig.lens.height_px)
        gsd_mm = View(rig.lens, rig.mount, pose).gsd_mm(whole)
        # Nobody wants to correct the same plants many times over.
        new_ground = abs(pose.place - self._drafted_at) >= gsd_mm / 1000 * min(whole.right, whole.bottom) / 2
        draft = (gsd_mm, doubt) if new_ground or doubt >= DOUBTFUL_SHARE else None
        self._saved_at, self._drafted_at = pose.place, pose.place if draft else self._drafted_at
        np.copyto(self._pixels, frame.pixels([whole]))
        self._saving = self._writer.submit(self._save, frames.frame_path(self._flight, look), pose, draft)

    def wait(self) -> None:
        """Wait until the frame in hand is on the disk."""
        if self._saving is not None:
            self._saving.result()

    def _save(self, path: Path, pose: Pose, draft: tuple[float, float] | None) -> bool:
        jpeg = simplejpeg.encode_jpeg(self._pixels, QUALITY, colorsubsampling="420")
        self._anchor = self._anchor or FlightLog(self._flight).anchor()
        saved = self._quota.write(path, geotagged(jpeg, pose, self._anchor) if self._anchor else jpeg, FRAMES_SHARE)
        if saved and draft and self._drafter:
            self._drafter.add(path, *draft)
        return saved
