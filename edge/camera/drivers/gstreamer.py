"""Jetson CSI cameras and other GStreamer pipelines. The Jetson's own elements have not yet met a camera."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from typing import Any

import gi
import numpy as np
from numpy.typing import NDArray

from edge.camera.live import CameraError, CapturedFrame
from edge.ground.optics import Lens

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402

SINK = "videoconvert ! video/x-raw,format=RGBA ! appsink name=spotwing max-buffers=1 drop=true sync=false"
SHORTEST_EXPOSURE_NS = 34_000  # Argus ignores a range that starts below the sensor's own
START_S = 8.0  # Argus takes seconds to bring a sensor up
POLL_S = 0.1


def jetson_pipeline(number: int, lens: Lens, frames_per_s: float, longest_ms: float) -> str:
    rate = Fraction(frames_per_s).limit_denominator(1001)
    longest_ns = max(round(1e6 * longest_ms), SHORTEST_EXPOSURE_NS)
    return (
        f'nvarguscamerasrc sensor-id={number} exposuretimerange="{SHORTEST_EXPOSURE_NS} {longest_ns}" ! '
        f"video/x-raw(memory:NVMM),format=NV12,width={lens.width_px},height={lens.height_px},"
        f"framerate={rate.numerator}/{rate.denominator} ! nvvidconv ! video/x-raw,format=RGBA"
    )


class _Sample:
    """Mapping a buffer from Python copies all of it, so only the rows asked for are extracted."""

    def __init__(self, sample: Any) -> None:
        layout = sample.get_caps().get_structure(0)
        self.shape = (layout.get_value("height"), layout.get_value("width"), 3)
        self._sample = sample

    def __getitem__(self, part: tuple[slice, slice]) -> NDArray[np.uint8]:
        (rows, columns), buffer = part, self._sample.get_buffer()
        row_bytes = 4 * self.shape[1]  # an appsink takes no padded rows
        band = buffer.extract_dup(rows.start * row_bytes, (rows.stop - rows.start) * row_bytes)
        return np.frombuffer(band, np.uint8).reshape(-1, self.shape[1], 4)[:, columns, :3]


@contextmanager
def gstreamer(
    description: str, patience_s: float, exposure_ms: float | None
) -> Iterator[Iterator[CapturedFrame | None]]:
    Gst.init(None)
    try:
        pipeline = Gst.parse_launch(f"{description} ! {SINK}")
    except GLib.Error as error:
        raise CameraError(_explain(error.message, description)) from None
    try:
        pipeline.set_state(Gst.State.PLAYING)
        yield _shots(pipeline, description, patience_s, exposure_ms)
    finally:
        pipeline.set_state(Gst.State.NULL)


def _shots(
    pipeline: Any, description: str, patience_s: float, exposure_ms: float | None
) -> Iterator[CapturedFrame | None]:
    sink, bus = pipeline.get_by_name("spotwing"), pipeline.get_bus()
    due_s = time.monotonic() + START_S
    while True:
        sample = sink.emit("try-pull-sample", round(POLL_S * Gst.SECOND))
        now_s, clock = time.monotonic(), pipeline.get_clock()
        # This also empties the bus of other messages, which would pile up.
        if (message := bus.pop_filtered(Gst.MessageType.ERROR)) is not None:
            raise CameraError(_explain(message.parse_error()[0].message, description))
        if sample is None or clock is None:
            if now_s > due_s or sink.get_property("eos"):
                raise CameraError(
                    "the pipeline gives no frames. Check the cable, and that nothing else has the camera."
                )
            yield None
            continue
        due_s = now_s + patience_s
        running_ns = sample.get_segment().to_running_time(Gst.Format.TIME, sample.get_buffer().pts)
        age_s = (clock.get_time() - pipeline.get_base_time() - running_ns) / Gst.SECOND
        yield CapturedFrame(now_s - max(age_s, 0.0), partial(_Sample, sample), exposure_ms=exposure_ms)


def _explain(message: str, description: str) -> str:
    """GStreamer quotes the pipeline's values, so its words are left out where one might be a password."""
    private = re.search(r"://|@|pw|pass|key|token|secret", description, re.IGNORECASE)
    return f"{'the pipeline failed' if private else message.rstrip('.')}. Try it in gst-launch-1.0."
