"""Pictures for a simulated flight's log, rendered afterwards since the flight itself reads only strips."""

from collections.abc import Iterable, Iterator

import simplejpeg

from edge.camera.frames import Frame
from edge.files import MB
from edge.flight.perception.capture.pictures import keep_pictures
from edge.flight.perception.capture.recorder import spacing_m
from edge.log.frames import frame_path
from edge.log.reader import FlightLog
from edge.log.records import Look
from edge.vision.evidence import Region
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.camera import Exposure, FrameSchedule, SimulatedCamera
from spotwing.sim.world.rendering import Renderer


def save_frames(scenario: Scenario, log: FlightLog) -> None:
    """Save the weeds' small pictures and, within the rig's quota, whole frames that cover the boom's path."""
    rig, true_rig = scenario.rig, scenario.true_rig
    if scenario.note is None:
        return
    shutter = FrameSchedule(true_rig.camera, true_rig.lens, 0.0, 0.0, scenario.seed)
    renderer, left_bytes = Renderer(scenario.field, true_rig, scenario.track), MB * rig.log.frames_mb
    camera = SimulatedCamera(rig.lens, lambda _: None, lambda time_s, region, _: renderer.render(time_s, region))

    def frame_of(look: Look) -> Frame:
        return camera.frame(Exposure(look.number, shutter.exposed_s(look.number), look.exposed_s))

    keep_pictures(log, frame_of)
    for look in _spaced(log.looks(), spacing_m(rig)) if left_bytes else ():
        rgb = frame_of(look).pixels([Region(0, 0, *renderer.size)])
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
