"""USB and other Video4Linux cameras."""

import errno
import fcntl
import os
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import av
import simplejpeg
from av.container import InputContainer

from edge.camera.decoded import Converter
from edge.camera.live import CameraError, CapturedFrame
from edge.camera.mjpeg import JpegFrame
from edge.ground.optics import Lens

# From linux/videodev2.h and linux/v4l2-controls.h.
SET_CONTROL = 0xC008561C
CONTROL = struct.Struct("Ii")
EXPOSURE_MODE, MANUAL = 0x009A0901, 1
EXPOSURE_TIME, EXPOSURE_STEP_MS = 0x009A0902, 0.1

METER_S = 0.5
WANTED_LEVEL = 110.0
GAMMA = 2.2
OLDEST_STAMP_S = 2.0  # an older or later one is on some other clock
ADVICE = {
    errno.ENOENT: "no such camera. Check its cable; `ls /dev/v4l/by-id` lists those present.",
    errno.EBUSY: "another program is using the camera. Stop it, or run `sudo systemctl stop spotwing`.",
    errno.EACCES: "no permission. Run `sudo usermod -aG video $USER`, and log in again.",
}


class Shutter:
    """Automatic exposure below a cap. V4L2's own has no cap, and a fixed time would blow out in the sun."""

    def __init__(self, device: int, longest_ms: float) -> None:
        self._device, self._longest_ms = device, longest_ms
        self.exposure_ms: float | None = None  # None if the camera takes no orders
        if self._set(EXPOSURE_MODE, MANUAL) is not None:
            self._expose(longest_ms)

    def meter(self, level: float) -> None:
        """Move half-way towards the exposure that gives a mid-grey picture, since cameras obey a few frames late."""
        if self.exposure_ms is not None:
            self._expose(self.exposure_ms * (WANTED_LEVEL / max(level, 1.0)) ** (GAMMA / 2))

    def _expose(self, exposure_ms: float) -> None:
        steps = min(round(exposure_ms / EXPOSURE_STEP_MS), int(self._longest_ms / EXPOSURE_STEP_MS + 1e-6))
        if (given := self._set(EXPOSURE_TIME, max(steps, 1))) is not None:
            self.exposure_ms = given * EXPOSURE_STEP_MS

    def _set(self, control: int, value: int) -> int | None:
        """Return the value that the driver took, which may be the nearest that it can."""
        try:
            return CONTROL.unpack(fcntl.ioctl(self._device, SET_CONTROL, CONTROL.pack(control, value)))[1]
        except OSError:
            return None


@contextmanager
def v4l2(path: str, lens: Lens, frames_per_s: float, longest_ms: float) -> Iterator[Iterator[CapturedFrame | None]]:
    options = {"video_size": f"{lens.width_px}x{lens.height_px}", "framerate": f"{frames_per_s:g}"}
    try:
        with ExitStack() as stack:
            device = os.open(path, os.O_RDWR)
            stack.callback(os.close, device)
            try:  # USB 2 carries large frames at a useful rate only when they are compressed
                camera = av.open(path, format="v4l2", options=options | {"input_format": "mjpeg"})
            except av.ArgumentError:
                camera = av.open(path, format="v4l2", options=options)
            stack.enter_context(camera)
            yield stack.enter_context(closing(_shots(camera, Shutter(device, longest_ms))))  # type: ignore[type-var]
    except (OSError, av.FFmpegError) as error:
        raise CameraError(ADVICE.get(error.errno or 0, f"{error.strerror}. Check the camera's cable.")) from None


def _shots(camera: InputContainer, shutter: Shutter) -> Iterator[CapturedFrame | None]:
    decoder, converter, metered_s = camera.streams.video[0].codec_context, Converter(), time.monotonic()
    # Packets point into the driver's buffers, which are unmapped at closing, so only copies leave here.
    for data, driver_s in map(_copied, camera.demux(video=0)):
        now_s = time.monotonic()
        stamp_s = driver_s if 0 <= now_s - driver_s < OLDEST_STAMP_S else now_s
        due = now_s - metered_s >= METER_S
        if not data:
            yield None
        elif decoder.name == "mjpeg":
            yield CapturedFrame(stamp_s, partial(JpegFrame, data), exposure_ms=shutter.exposure_ms)
            if due:
                shutter.meter(_jpeg_level(data))
        else:
            for frame in decoder.decode(av.Packet(data)):
                yield CapturedFrame(stamp_s, partial(converter.picture, frame), exposure_ms=shutter.exposure_ms)
                if due:
                    shutter.meter(float(frame.to_ndarray(width=64, height=48, format="gray", threads=1).mean()))
        metered_s = now_s if due else metered_s
    raise CameraError("the camera stopped. Check its cable.")


def _copied(packet: av.Packet) -> tuple[bytes, float]:
    return bytes(packet) if packet.size else b"", float((packet.pts or 0) * (packet.time_base or 0))


def _jpeg_level(data: bytes) -> float:
    try:
        return float(simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=False).mean())
    except ValueError:
        return WANTED_LEVEL
