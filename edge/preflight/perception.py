"""The camera's and the model's half of the preflight. It runs as a process of its own."""

import signal
import socket
import sys
from collections.abc import Iterator

from edge.camera.check import check_camera
from edge.errors import InputError
from edge.flight.channel import Channel
from edge.flight.perception.process import warm_model
from edge.flight.perception.timing import Timing, time_looks
from edge.flight.supervisor import VisionJob
from edge.rig.schema import Rig
from firmware_bridge.checks import Check, failure, verdict


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the preflight hears it too, and ends this process
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    while not (jobs := channel.receive(wait_s=1.0)):
        if channel.closed:
            return
    for check in check_sight(jobs[0]):
        channel.send(check)


def check_sight(job: VisionJob) -> Iterator[Check]:
    rig = job.rig
    camera = check_camera(rig.camera, rig.lens, rig.vehicle.speed_m_s, rig.vehicle.height_m)
    if camera.problem:
        yield failure("camera", camera.problem)
    else:
        exposure = f"exposed {camera.exposure_ms:.2g} ms" if camera.exposure_ms else "exposure set on the camera"
        yield Check(
            "camera", True, f"{camera.frames_per_s:.1f} frames a second, {camera.age_ms:.0f} ms old, {exposure}"
        )
    try:
        # On noise, not on what the camera sees from its stand: a dark or blank picture is skipped, and times nothing.
        yield judge_speed(rig, time_looks(rig, warm_model(job), None))
    except (InputError, OSError, ModuleNotFoundError) as error:
        yield failure("model", str(error))


def judge_speed(rig: Rig, timing: Timing) -> Check:
    speed_m_s, highest_m_s = rig.vehicle.speed_m_s, timing.highest_speed_m_s
    found = f"a look takes {1000 * timing.look_s:.0f} ms, which allows {highest_m_s:.1f} m/s; the rig has {speed_m_s:g}"
    fix = "Lower vehicle.speed_m_s, tilt the camera forward, give more --threads, or use a lighter model."
    return verdict("model", speed_m_s <= highest_m_s, found, fix)
