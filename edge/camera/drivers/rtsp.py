"""RTSP cameras."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import av

from edge.camera.decoded import ANY_TAGS, Converter
from edge.camera.live import CameraError, CapturedFrame

OPTIONS = {
    "rtsp_transport": "tcp",  # a lost UDP packet smears old ground into new frames
    "allowed_media_types": "video",
    "analyzeduration": "1",  # FFmpeg would otherwise study the stream for seconds, and deliver that backlog
    "probesize": "32",
}
OPEN_S = 2.0
DRIFT = 0.002  # of a camera's clock against ours; 29.97 frames counted as 30 is half of this
SETTLE_S = 0.2
CATCHING_UP_S = 0.02
LONGEST_LAG_S = 1.0
CATCH_UP_WITHIN_S = 5.0  # a new connection would have to learn the camera's clock again, perhaps from late frames


class StreamClock:
    """Puts a camera's time stamps on our clock by the quickest delivery seen, so network jitter moves nothing."""

    def __init__(self) -> None:
        self._offset_s = self._last_s = math.inf
        self._steady_s = self._gained_s = 0.0

    def stamp(self, camera_s: float, arrival_s: float) -> float | None:
        """Return when the frame would have arrived with no jitter, or None while that is not yet known."""
        step_s, delay_s = camera_s - self._last_s, arrival_s - camera_s
        expected_s = self._offset_s + DRIFT * step_s if step_s >= 0 else math.inf
        self._offset_s, self._last_s = min(expected_s, delay_s), camera_s
        # A backlog comes in bursts that gain on the clock. Only frames at the camera's own pace prove it gone.
        self._gained_s = expected_s - self._offset_s + (self._gained_s if self._steady_s < SETTLE_S else 0.0)
        if self._gained_s > CATCHING_UP_S:
            self._steady_s = self._gained_s = 0.0
        elif delay_s - self._offset_s < CATCHING_UP_S:
            self._steady_s += step_s
        return camera_s + self._offset_s if self._steady_s >= SETTLE_S else None


@contextmanager
def rtsp(url: str, patience_s: float) -> Iterator[Iterator[CapturedFrame | None]]:
    try:
        with av.open(url, options=OPTIONS, timeout=(OPEN_S + patience_s, patience_s), **ANY_TAGS) as link:
            if not link.streams.video:
                raise CameraError("the stream has no video. Check its path.")
            link.streams.video[0].codec_context.thread_count = 1
            yield _shots(link.decode(video=0))
    except av.FFmpegError as error:
        raise CameraError(_explain(error)) from None


def _shots(frames: Iterable[av.VideoFrame]) -> Iterator[CapturedFrame | None]:
    clock, converter, late_since_s = StreamClock(), Converter(), math.inf
    for frame in frames:
        arrival_s = time.monotonic()
        stamp_s = None if frame.time is None or frame.is_corrupt else clock.stamp(frame.time, arrival_s)
        late = stamp_s is None or arrival_s - stamp_s > LONGEST_LAG_S
        late_since_s = min(late_since_s, arrival_s) if late else math.inf
        if arrival_s - late_since_s > CATCH_UP_WITHIN_S:
            raise CameraError("frames come late or in bursts. Lower the camera's frame rate or bit rate.")
        yield None if stamp_s is None else CapturedFrame(stamp_s, partial(converter.picture, frame))
    raise CameraError("the stream stopped. Check the camera's power and cable.")


def _explain(error: av.FFmpegError) -> str:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "the camera refused the login. Check the name and password, and write / ? # in them as %2F %3F %23."
    if isinstance(error, av.HTTPNotFoundError):
        return "the server has no such stream. Check the path."
    cause = "no answer" if isinstance(error, av.ExitError) else error.strerror
    return f"{cause}. Check the address, and the camera's power and cable."
