"""The flight's two steps in this process, on a virtual clock. The same seed gives the same flight."""

import errno
import os
from pathlib import Path

from edge.flight.control.ratekeeper import Ratekeeper
from edge.flight.control.step import Control
from edge.flight.messages import VisionReport
from edge.flight.perception.patches import targets_of
from edge.flight.perception.step import FlightModel, Vision
from edge.log.writer import FLUSH_S, Journal, LogWriter, next_vision_path
from edge.rig.geometry import TICK_S
from spotwing.sim.world.camera import SimulatedCamera
from spotwing.sim.world.oracle import Oracle
from spotwing.sim.world.world import World

VISION_S = 0.1  # charged for each frame, whatever it really took


class _Disk(LogWriter):
    """A writer whose disk can fill, and which leaves syncing to the end."""

    full = False

    def open(self, path: Path) -> Journal:
        disk = self

        class Filling(Journal):
            def flush(self, sync: bool = False) -> None:
                super().flush(sync and self.error is not None)

            def write(self, data: bytes) -> int:
                if disk.full:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return super().write(data)

        self.journals.append(Filling(path))
        return self.journals[-1]


class VirtualFlight:
    def __init__(self, world: World, model: FlightModel | None, vision_s: float = VISION_S) -> None:
        self._world, self._model, self._vision_s = world, model, vision_s
        self._camera = SimulatedCamera(world.scenario.rig.lens, world.shutter.newest, world.render)
        if isinstance(model, Oracle):
            model.labels = self._camera.labels
        self._control: Control | None = None
        self._vision: Vision | None = None
        self._frozen = self._hung = False

    def start(self, now_s: float) -> None:
        scenario, folder = self._world.scenario, self._world.new_log()
        self._disk = _Disk()
        self._world.wire.companion.read()  # a process that starts has missed what came before
        self._control = Control(
            scenario.rig, scenario.site, self._world.wire.companion, folder, self._disk, wet=scenario.wet
        )
        if self._model is not None and scenario.note is not None:
            targets, journal = targets_of(scenario.rig, scenario.note), self._disk.open(next_vision_path(folder))
            self._vision = Vision(scenario.rig, self._model, targets, self._camera, journal, clock=lambda: 0.0)
        self._reports: list[VisionReport] = []
        self._flush_s = self._vision_free_s = now_s
        self._ratekeeper = Ratekeeper(now_s, even=not scenario.rig.valve_setup().kind.scripted)

    def next_event_s(self, now_s: float) -> float:
        if self._control is None:
            return now_s + TICK_S
        events_s = (self._ratekeeper.due_s, self._vision_free_s, self._world.shutter.next_delivery_s())
        return min(event_s for event_s in events_s if event_s > now_s)

    def step(self, now_s: float) -> None:
        if self._control is None:
            return
        if self._vision is not None and not self._hung and now_s >= self._vision_free_s:
            self._step_vision(self._vision, now_s)
        if self._reports and not self._frozen:
            self._ratekeeper.news(now_s)
        if now_s >= self._ratekeeper.due_s:
            self._ratekeeper.ticked(now_s)
            if not self._frozen:
                cue = self._control.step(now_s, self._reports)
                self._reports = []
                if self._vision is not None:
                    self._vision.hear(cue)
                if now_s >= self._flush_s:
                    self._flush_s = now_s + FLUSH_S - TICK_S
                    self._disk.step(now_s)

    def kill(self) -> None:
        self._disk.full = True  # what was still queued is lost
        self._disk.close()
        self._control = self._vision = None

    def freeze(self, frozen: bool) -> None:
        self._frozen = frozen

    def hang_vision(self, hung: bool) -> None:
        self._hung = hung

    def fill_disk(self, full: bool) -> None:
        self._disk.full = full

    def close(self, now_s: float) -> None:
        if self._control is not None:
            self._control.close(now_s)
            self._disk.close()

    def _step_vision(self, vision: Vision, now_s: float) -> None:
        if vision.waiting and (report := vision.step(now_s)) is not None:
            self._reports.append(report)
        if not vision.waiting:
            if (report := vision.step(now_s)) is not None:
                self._reports.append(report)
            elif vision.waiting:
                self._vision_free_s = now_s + self._vision_s - 1e-9
