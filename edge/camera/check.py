"""Watches a camera for a moment, to say whether it is fit to fly."""

import statistics
import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.camera.addresses import without_password
from edge.camera.frames import Camera, Frame
from edge.camera.sources import longest_exposure_ms, open_camera
from edge.errors import InputError
from edge.ground.optics import Lens
from edge.vision.evidence import Region

WAIT_S = 0.05
START_S = 10.0
GIVE_UP_S = 3.0  # on a camera that has said what is wrong
SLOWEST_SHARE = 0.7  # of the rig's frame rate


class CameraCheck(NamedTuple):
    problem: str  # with the way out; empty if the camera is fit
    frames_per_s: float = 0.0
    age_ms: float = 0.0  # median, from a frame's stamp to its arrival
    exposure_ms: float | None = None  # None where Spotwing cannot set it, and the camera's own menu must
    rgb: NDArray[np.uint8] | None = None  # the last frame


def check_camera(camera: Camera, lens: Lens, speed_m_s: float, height_m: float, seconds: float = 1.5) -> CameraCheck:
    try:
        source = open_camera(camera, lens, speed_m_s, height_m)
    except InputError as error:
        return CameraCheck(str(error))
    frames: list[Frame] = []
    ages_ms: list[float] = []
    opened_s, watch_s = time.monotonic(), max(seconds, 2.5 / camera.frames_per_s)
    end_s = opened_s + START_S + watch_s
    try:
        while (now_s := time.monotonic()) < end_s:
            if (frame := source.newest(now_s)) is not None:
                end_s = end_s if frames else now_s + watch_s
                frames.append(frame)
                ages_ms.append(1000 * (time.monotonic() - frame.stamp_s))
            elif not frames and source.failing and now_s - opened_s > GIVE_UP_S:
                break
            source.wait(WAIT_S)
        problem, name = source.problem, without_password(camera.source)
        if len(frames) < 2 or frames[-1].stamp_s <= frames[0].stamp_s:
            return CameraCheck(problem or f"{name}: no frames arrive. Check the camera.")
        rgb = frames[-1].pixels([Region(0, 0, lens.width_px, lens.height_px)])
    finally:
        source.close()
    rate = (frames[-1].number - frames[0].number) / (frames[-1].stamp_s - frames[0].stamp_s)
    longest_ms = longest_exposure_ms(camera, lens, speed_m_s, height_m)
    if not problem and rate < SLOWEST_SHARE * camera.frames_per_s:
        problem = (
            f"{name}: gives {rate:.1f} frames a second, but camera.frames_per_s is {camera.frames_per_s:g}. "
            "Choose a faster mode, or correct the rig."
        )
    if not problem and (source.exposure_ms or 0) > 1.5 * longest_ms:
        problem = f"{name}: exposes for {source.exposure_ms:g} ms, over the {longest_ms:.2g} ms that this speed allows."
    return CameraCheck(problem, rate, statistics.median(ages_ms), source.exposure_ms, rgb)
