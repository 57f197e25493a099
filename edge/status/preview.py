"""Vision's side of the status page: a small picture with the findings on it, drawn only while someone watches."""

import json
import math
import socket
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import simplejpeg

from edge.camera.frames import Frame
from edge.flight.perception.patches import look_sightings, view_of
from edge.ground.pose import Floats
from edge.ground.weed_map import CROP, FIRST_PRODUCT, LOOKED, SEEN, Flags, WeedMap
from edge.log.records import Look
from edge.rig.schema import Rig
from edge.spray.targets import Targets
from edge.status.bench_trial import BenchTrial
from edge.vision.evidence import Region
from edge.vision.model import Model

LONGEST_SIDE_PX = 512
TINT_PX = 4
EVERY_S = 0.5
MOST_SHARE, MOST_BENCH_SHARE = 0.05, 0.5  # of vision's time
WATCHED_S = 3.0  # after the last request
TRIED_S = 1.2
# As in page.css.
CLEAN, NOT_SEEN, CROP_TINT, WEED = (255, 255, 255, 0.2), (0, 0, 0, 0.6), (0, 114, 255, 0.35), (255, 0, 160, 0.6)


class Preview:
    def __init__(self, rig: Rig, targets: Targets, page: socket.socket, model: object, folder: Path) -> None:
        self._rig, self._targets, self._page = rig, targets, page
        self._trial = BenchTrial(rig, targets, model, folder) if isinstance(model, Model) else None
        self._weeds, self._epoch = WeedMap(rig.aim.cell_m, rig.aim.trust_s), 0
        self._asked_s = self._due_s = self._tried_s = -math.inf
        self._height_m = 0.0

    def __call__(self, frame: Frame, look: Look) -> None:
        save = self._listen(look.done_s)
        if look.done_s - self._asked_s > WATCHED_S:
            return
        if look.epoch != self._epoch:
            self._weeds, self._epoch = WeedMap(self._rig.aim.cell_m, self._rig.aim.trust_s), look.epoch
        for sighting in look_sightings(look, self._rig):
            self._weeds.mark(self._targets.marks(sighting), look.exposed_s)
        if look.done_s >= self._due_s or save:
            started_s, trial = time.thread_time(), self._trial if look.done_s - self._tried_s < TRIED_S else None
            with suppress(OSError):
                self._page.send(self._draw(frame, look, trial, save), socket.MSG_DONTWAIT)
            share = MOST_BENCH_SHARE if trial else MOST_SHARE
            self._due_s = look.done_s + max(EVERY_S, (time.thread_time() - started_s) / share)

    def _listen(self, now_s: float) -> bool:
        """Hear the page's requests, and return whether one is to save a frame."""
        save = False
        with suppress(OSError):
            while request := self._page.recv(256, socket.MSG_DONTWAIT):
                height_m, saving = json.loads(request)
                self._asked_s, save = now_s, save or saving
                if height_m:
                    self._tried_s, self._height_m = now_s, height_m
        return save

    def _draw(self, frame: Frame, look: Look, trial: BenchTrial | None, save: bool) -> bytes:
        """Return a line of JSON, and the picture."""
        width, height = self._rig.lens.width_px, self._rig.lens.height_px
        step, rgb = math.ceil(max(width, height) / LONGEST_SIDE_PX), frame.pixels([Region(0, 0, width, height)])
        small = rgb[::step, ::step]
        rows, columns = (np.mgrid[0 : len(small) : TINT_PX, 0 : small.shape[1] : TINT_PX] + TINT_PX / 2) * step
        if trial and save:
            trial.save(rgb)
        flags = trial.flags(rgb, rows, columns, self._height_m) if trial else self._mapped(look, rows, columns)
        tints = np.zeros((*flags.shape, 4), np.float32)
        for bits, tint in ((LOOKED, NOT_SEEN), (SEEN, CLEAN), (CROP, CROP_TINT), (-FIRST_PRODUCT, WEED)):
            tints[flags & bits != 0] = tint
        tints = tints.repeat(TINT_PX, 0).repeat(TINT_PX, 1)[: len(small), : small.shape[1]]
        small = (small + tints[..., 3:] * (tints[..., :3] - small)).astype(np.uint8)
        facts = {"sent_s": time.monotonic(), "can_try": self._trial is not None, **(trial.facts() if trial else {})}
        return json.dumps(facts).encode() + b"\n" + simplejpeg.encode_jpeg(small, quality=70, colorsubsampling="420")

    def _mapped(self, look: Look, rows: Floats, columns: Floats) -> Flags:
        flags = np.zeros(rows.shape, np.int64)
        if look.pose is not None:
            points = view_of(look, self._rig).to_ground(columns, rows)
            ground = np.isfinite(points)
            flags[ground] = self._weeds.flags_at(points[ground], look.exposed_s - self._rig.aim.trust_s)
        return flags
