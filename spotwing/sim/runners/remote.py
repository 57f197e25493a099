"""The flight's side of a real-time simulation. Its processes import only this of the simulator's code."""

import math
import mmap
import pickle
import socket
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from edge.errors import InputError
from edge.flight.channel import Channel
from edge.flight.control.loop import fly
from edge.flight.supervisor import VisionJob
from edge.rig.geometry import largest_look
from edge.status.page import open_page
from edge.vision.evidence import Region
from spotwing.cli.console import say

PREVIEW_PX = 512


def preview_step_px(width: int, height: int) -> int:
    """Return how coarsely a whole frame is rendered for the status page, which shows it small."""
    return math.ceil(max(width, height) / PREVIEW_PX)


def main() -> None:
    """Fly the job that the simulator wrote for this process."""
    rig, site, folder, job, wet = pickle.loads(Path(sys.argv[1]).read_bytes())
    page = open_page(rig, wet, say, simulated=True)
    try:
        fly(rig, site, folder, job, wet=wet, say=say if page else lambda _: None, page=page)
    except InputError as error:
        sys.exit(str(error))
    finally:
        if page:
            page.close()


def equip(address: str, oracle: bool, job: VisionJob) -> tuple[Any, Any]:
    """Return the model, and a camera whose frames the simulator renders."""
    from edge.flight.perception.process import warm_model
    from spotwing.sim.world.camera import SimulatedCamera
    from spotwing.sim.world.oracle import Oracle

    model = Oracle(job.note.classes) if oracle else warm_model(job)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    tray = np.frombuffer(mmap.mmap(socket.recv_fds(connection, 1, 1)[1][0], 0, access=mmap.ACCESS_READ), np.uint8)
    channel, due_s = Channel(connection), 0.0

    def ask(*request: object) -> Any:
        channel.send(request)
        while not (answers := channel.receive(wait_s=1.0)):
            if channel.closed:
                sys.exit()
        return answers[0]

    def newest(now_s: float) -> Any:
        nonlocal due_s
        if now_s < due_s:
            return None
        exposure, due_s = ask("newest")
        return exposure

    def wait(seconds: float) -> None:
        time.sleep(min(max(due_s - time.monotonic(), 0.0002), seconds))

    def render(exposed_s: float, region: Region, labels: bool) -> Any:
        shape = ask("render", exposed_s, region, labels)
        pixels = tray[: math.prod(shape)].reshape(shape)
        width, height = region.right - region.left, region.bottom - region.top
        if len(pixels) < height:
            step_px = preview_step_px(width, height)
            return pixels.repeat(step_px, 1)[:, :width].repeat(step_px, 0)[:height]
        return pixels

    camera, largest = SimulatedCamera(job.rig.lens, newest, render, wait), Region(*map(int, largest_look(job.rig)))
    render(0.0, largest, False).max()  # as a real camera has run before take-off
    if isinstance(model, Oracle):
        model.labels = camera.labels
        model.look(tray, [largest], 1.0)  # compiles its kernel
    return model, camera
