"""Vision's side of the status page: a small picture with the findings on it, drawn only while someone watches."""

import math
import socket
import time
from contextlib import suppress

import numpy as np
import simplejpeg

from edge.camera.frames import Frame
from edge.flight.perception.patches import look_sightings
from edge.ground.projection import View
from edge.ground.weed_map import CROP, FIRST_PRODUCT, LOOKED, SEEN, WeedMap
from edge.log.records import Look
from edge.rig.schema import Rig
from edge.spray.targets import Targets
from edge.vision.evidence import Region

LONGEST_SIDE_PX = 512
TINT_PX = 4
EVERY_S = 0.5
MOST_SHARE = 0.05  # of vision's time
WATCHED_S = 3.0  # after the last request
# As in page.css.
CLEAN, NOT_SEEN, CROP_TINT, WEED = (255, 255, 255, 0.2), (0, 0, 0, 0.6), (0, 114, 255, 0.35), (255, 0, 160, 0.6)


class Preview:
    def __init__(self, rig: Rig, targets: Targets, page: socket.socket) -> None:
        self._rig, self._targets, self._page = rig, targets, page
        self._weeds, self._epoch = WeedMap(rig.aim.cell_m, rig.aim.trust_s), 0
        self._asked_s = self._due_s = -math.inf

    def __call__(self, frame: Frame, look: Look) -> None:
        with suppress(OSError):
            while self._page.recv(1, socket.MSG_DONTWAIT):
                self._asked_s = look.done_s
        if look.done_s - self._asked_s > WATCHED_S:
            return
        if look.epoch != self._epoch:
            self._weeds, self._epoch = WeedMap(self._rig.aim.cell_m, self._rig.aim.trust_s), look.epoch
        for sighting in look_sightings(look, self._rig):
            self._weeds.mark(self._targets.marks(sighting), look.exposed_s)
        if look.done_s >= self._due_s:
            started_s = time.thread_time()
            with suppress(OSError):
                self._page.send(self._draw(frame, look), socket.MSG_DONTWAIT)
            self._due_s = look.done_s + max(EVERY_S, (time.thread_time() - started_s) / MOST_SHARE)

    def _draw(self, frame: Frame, look: Look) -> bytes:
        rig, width, height = self._rig, self._rig.lens.width_px, self._rig.lens.height_px
        step = math.ceil(max(width, height) / LONGEST_SIDE_PX)
        small = frame.pixels([Region(0, 0, width, height)])[::step, ::step].copy()
        if look.pose is not None:
            rows, columns = (np.mgrid[0 : len(small) : TINT_PX, 0 : small.shape[1] : TINT_PX] + TINT_PX / 2) * step
            points = View(rig.lens, rig.mount, look.pose, look.edges).to_ground(columns, rows)
            flags, ground = np.zeros(points.shape, np.int64), np.isfinite(points)
            flags[ground] = self._weeds.flags_at(points[ground], look.exposed_s - rig.aim.trust_s)
            tints = np.zeros((*flags.shape, 4), np.float32)
            for bits, tint in ((LOOKED, NOT_SEEN), (SEEN, CLEAN), (CROP, CROP_TINT), (-FIRST_PRODUCT, WEED)):
                tints[flags & bits != 0] = tint
            tints = tints.repeat(TINT_PX, 0).repeat(TINT_PX, 1)[: len(small), : small.shape[1]]
            small = (small + tints[..., 3:] * (tints[..., :3] - small)).astype(np.uint8)
        return simplejpeg.encode_jpeg(small, quality=70, colorsubsampling="420")
