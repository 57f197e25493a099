"""Raspberry Pi cameras, through Picamera2. Checked against its source, but not yet against a camera."""

import time
from collections.abc import Iterator
from concurrent.futures import TimeoutError as NoFrameError  # not the built-in one before Python 3.11
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import picamera2
from numpy.typing import NDArray

from edge.camera.live import CameraError, CapturedFrame, patience_s
from edge.ground.optics import Lens

RGB_IN_MEMORY = "BGR888"  # libcamera names a little-endian word, so its RGB888 has blue first
BUFFERS = 5  # one taken, one waiting, and three so that the sensor never runs dry
START_S = 3.0
GAIN_SLACK = 1.02
AUTOMATIC = 0
CABLE = "Check the ribbon cable; `rpicam-hello --list-cameras` lists the cameras."


class _Borrowed:
    """A request's pixels, copied out a part at a time."""

    def __init__(self, request: Any) -> None:
        width, height = request.config["main"]["size"]
        self.shape, self._request = (height, width, 3), request

    def __getitem__(self, part: tuple[slice, slice]) -> NDArray[np.uint8]:
        with picamera2.MappedArray(self._request, "main", write=False) as mapped:
            return mapped.array[part].copy()


@contextmanager
def pi_camera(number: int, lens: Lens, frames_per_s: float, longest_ms: float) -> Iterator[Iterator[CapturedFrame]]:
    try:
        camera = picamera2.Picamera2(number)
    except IndexError:
        raise CameraError(f"no such camera. {CABLE}") from None
    except RuntimeError:
        raise CameraError(
            "another program is using the camera. Stop it, or run `sudo systemctl stop spotwing`."
        ) from None
    try:
        period_us, longest_us = round(1e6 / frames_per_s), round(1000 * longest_ms)
        controls = {"FrameDurationLimits": (period_us, period_us), "ExposureTime": longest_us}
        main = {"size": (lens.width_px, lens.height_px), "format": RGB_IN_MEMORY}
        camera.configure(camera.create_video_configuration(main, buffer_count=BUFFERS, controls=controls))
        camera.start()
        yield _shots(camera, lens, longest_us, patience_s(frames_per_s))
    except NoFrameError:
        camera.cancel_all_and_flush()  # or closing would wait behind the capture that timed out
        raise CameraError(f"the camera stopped. {CABLE}") from None
    except RuntimeError as error:
        raise CameraError(f"{error}. Check that the camera has a mode of this size and rate.") from None
    finally:
        camera.close()


def _shots(camera: Any, lens: Lens, longest_us: int, wait_s: float) -> Iterator[CapturedFrame]:
    capped, timeout_s = True, START_S + wait_s
    lowest_gain = max(camera.camera_controls["AnalogueGain"][0], 1.0)  # 1.123 on Camera Module 3
    while True:
        request = camera.wait(camera.capture_request(wait=False), timeout=timeout_s)
        metadata, timeout_s = request.get_metadata(), wait_s
        exposure_us = metadata["ExposureTime"]
        # libcamera has no cap, and a fixed time blows out in the sun. So the time is fixed only while light is short.
        wanted = exposure_us > longest_us or metadata["AnalogueGain"] > GAIN_SLACK * lowest_gain
        if wanted != capped:
            capped = wanted
            camera.set_controls({"ExposureTime": longest_us if capped else AUTOMATIC})
        # The stamp is the end of the top row's exposure. Its clock differs from ours only after a suspend.
        stamp_s = metadata["SensorTimestamp"] / 1e9 - exposure_us / 2e6 + lens.readout_ms / 2000
        yield CapturedFrame(
            min(stamp_s, time.monotonic()), partial(_Borrowed, request), request.release, exposure_us / 1000
        )
