"""The vision process. It ends when control's end of their socket closes, however control went."""

import gc
import os
import signal
import socket
import sys
import time

import numpy as np

from edge.camera.frames import FrameSource
from edge.errors import InputError
from edge.files import MB
from edge.flight.channel import Channel
from edge.flight.findings import targets_of
from edge.flight.messages import Report
from edge.flight.vision import Vision
from edge.flight.vision_link import VisionJob
from edge.log.writer import Scribe, next_vision_path
from edge.vision.evidence import Region
from edge.vision.loading import load_model
from edge.vision.memory import fit_budget
from edge.vision.model import Model, Resources

POLL_S = 0.005
CONTROL_MB = 72  # the other process, with an hour of treated ground
FRAME_BUFFERS = 2
NICENESS = 5  # so that the valve loop comes first, also where it may not ask for real-time priority


def main() -> None:
    os.nice(NICENESS)
    for number in (signal.SIGINT, signal.SIGTERM):  # both reach the whole group; control closes the valves, then us
        signal.signal(number, signal.SIG_IGN)
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    while not (messages := channel.receive(wait_s=1.0)):
        if channel.closed:
            return
    job: VisionJob = messages[0]
    try:
        model, source = (job.equip or _equip)(job)
    except (InputError, OSError, ModuleNotFoundError) as error:
        channel.send(InputError(str(error)))
        return
    scribe = Scribe()
    journal = scribe.open(next_vision_path(job.folder))
    vision = Vision(job.rig, model, targets_of(job.rig, job.note), source, journal, time.monotonic)
    scribe.start()
    gc.freeze()
    try:
        channel.send(Report(None, source.problem))
        _serve(vision, channel)
    finally:
        source.close()
        scribe.close()


def _serve(vision: Vision, channel: Channel) -> None:
    wait_s = 0.0
    while not channel.closed:
        for cue in channel.receive(wait_s):
            vision.hear(cue)
        was_waiting = vision.waiting
        if (report := vision.step(time.monotonic())) is not None:
            channel.send(report)
        wait_s = POLL_S if vision.waiting == was_waiting else 0.0


def warm_model(job: VisionJob) -> Model:
    """Load the model and look once, so that nothing is compiled or allocated in flight."""
    model = load_model(job.rig.model, Resources(job.threads, job.memory_mb, job.provider))
    gsd_mm = model.manifest.gsd_mm or 2.0
    for scale in (1.0, 0.75):
        model.look(np.full((512, 1536, 3), 128, np.uint8), [Region(128, 128, 1280, 384)], scale * gsd_mm)
    fit_budget(model, CONTROL_MB + FRAME_BUFFERS * 3 * job.rig.lens.width_px * job.rig.lens.height_px / MB)
    return model


def _equip(job: VisionJob) -> tuple[Model, FrameSource]:
    from edge.camera.sources import open_camera

    rig = job.rig
    return warm_model(job), open_camera(rig.camera, rig.lens, rig.vehicle.speed_m_s, rig.vehicle.height_m)
