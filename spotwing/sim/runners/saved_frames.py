"""Whole frames for a simulated flight's log, rendered afterwards since the flight itself reads only strips."""

from collections.abc import Iterable, Iterator

import simplejpeg

from edge.files import MB
from edge.flight.perception.capture.recorder import spacing_m
from edge.log.frames import frame_path
from edge.log.reader import FlightLog
from edge.log.records import Look
from edge.vision.evidence import Region
from spotwing.pages.report.samples import weediest
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.camera import FrameSchedule
from spotwing.sim.world.rendering import Renderer


def save_frames(scenario: Scenario, log: FlightLog) -> None:
    """Save frames that cover the boom's path, within the rig's quota; with no quota, a few for the report."""
    rig, true_rig = scenario.rig, scenario.true_rig
    if scenario.note is None:
        return
    looks = _spaced(log.looks(), spacing_m(rig)) if rig.log.frames_mb else weediest(log.looks(), rig, scenario.note)
    shutter = FrameSchedule(true_rig.camera, true_rig.lens, 0.0, 0.0, scenario.seed)
    renderer, left_bytes = Renderer(scenario.field, true_rig, scenario.track), MB * rig.log.frames_mb or float("inf")
    for look in looks:
        rgb = renderer.render(shutter.exposed_s(look.number), Region(0, 0, *renderer.size))
        jpeg = simplejpeg.encode_jpeg(rgb, quality=85, colorsubsampling="420")
        if (left_bytes := left_bytes - len(jpeg)) < 0:
            return
        path = frame_path(log.folder, look)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(jpeg)


def _spaced(looks: Iterable[Look], apart_m: float) -> Iterator[Look]:
    last = complex("inf")
    for look in looks:
        if look.pose is not None and abs(look.pose.place - last) >= apart_m:
            last = look.pose.place
            yield look
