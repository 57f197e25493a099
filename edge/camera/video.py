"""Video files: every frame for `scan` and `map`, or played at their own pace in a camera's place."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from edge.camera.canvas import Croppable
from edge.camera.decoded import ANY_TAGS, Converter
from edge.camera.live import PATIENCE_S, CapturedFrame
from edge.errors import InputError

ASSUMED_FRAMES_PER_S = 25  # for a bare H.264 or MJPEG file that gives no rate
MISSING_FRAMES = 2.5  # of the length that the file declares, before it counts as cut short
ROUNDING_S = 0.1


def read_video(path: Path) -> Iterator[NDArray[np.uint8]]:
    """Yield each frame as upright RGB. Damage raises InputError after the frames before it."""
    return (rgb for _, rgb in read_timed_video(path))


def read_timed_video(path: Path, every_s: float = 0.0) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    """Yield seconds from the first frame, and upright RGB, for frames at least `every_s` apart."""
    converter, due_s = Converter(), 0.0
    for time_s, frame in _decode(path):
        if not every_s or time_s >= due_s - 1e-6:
            due_s = time_s + every_s
            yield time_s, _upright(frame, converter)


@contextmanager
def playback(path: Path) -> Iterator[Iterator[CapturedFrame | None]]:
    with closing(_decode(path)) as frames:  # type: ignore[type-var]
        yield _paced(frames)


def _paced(frames: Iterator[tuple[float, av.VideoFrame]]) -> Iterator[CapturedFrame | None]:
    converter, start_s = Converter(), None

    def develop(frame: av.VideoFrame) -> Croppable:
        return _upright(frame, converter) if frame.rotation else converter.picture(frame)

    for time_s, frame in frames:
        start_s = time.monotonic() if start_s is None else start_s
        while (early_s := start_s + time_s - time.monotonic()) > 0:
            time.sleep(min(early_s, PATIENCE_S))
            yield None
        yield CapturedFrame(start_s + time_s, partial(develop, frame))


def _upright(frame: av.VideoFrame, converter: Converter) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.rot90(converter.rgb(frame), round(frame.rotation / 90)))


def _decode(path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    count, first_s, start_s, end_s = 0, None, 0.0, -math.inf
    try:
        # Without the prefix, FFmpeg takes a name with a colon in it for a network address.
        with av.open(f"file:{path}", **ANY_TAGS) as container:
            if (stream := container.streams.best("video")) is None:
                raise InputError(f"{path}: holds no video.")
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.thread_count = 1
            period_s = 1 / float(stream.average_rate or ASSUMED_FRAMES_PER_S)
            # A Matroska file declares only one length, that of its longest stream, which may be the sound.
            for packet in container.demux():
                if packet.is_corrupt and packet.stream is stream:
                    raise InputError(f"{path}: damaged or cut short after frame {count}. Copy it again.")
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None and (
                    packet.stream is stream or not stream.duration
                ):
                    start_s = min(start_s, float(stamp * packet.time_base))
                    end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
                for frame in stream.decode(packet) if packet.stream is stream else ():
                    stamp_s = count * period_s if frame.pts is None else frame.time
                    first_s = stamp_s if first_s is None else first_s
                    count += 1
                    yield stamp_s - first_s, frame
            if not stream.duration:
                end_s -= start_s  # that length includes the sound encoder's lead-in, which is stamped before zero
            missing_s = _declared_end_s(container, stream) - max(end_s, count * period_s)
    except av.FFmpegError as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise InputError(f"{path}: {error.strerror}.") from error
        cause = f"damaged after frame {count}" if count else "not a video, or one whose recording was cut off"
        raise InputError(f"{path}: {cause}. Copy or export it again.") from error
    if not count or missing_s > max(MISSING_FRAMES * period_s, ROUNDING_S):
        raise InputError(f"{path}: cut short after frame {count}. Copy it again.")


def _declared_end_s(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    if not stream.duration:
        return (container.duration or 0) / av.time_base
    # FFmpeg shortens a cut AVI's duration to fit what is left, but keeps its count of frames.
    ticks = max(stream.duration, stream.frames * (container.format.name == "avi"))
    return float(((stream.start_time or 0) + ticks) * (stream.time_base or 0))
