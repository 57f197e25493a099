"""What every camera shares: a thread that reads it, room for the newest frame only, and reconnection."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.camera.canvas import Canvas, Croppable
from edge.camera.frames import Frame
from edge.errors import InputError
from edge.ground.optics import Lens
from edge.vision.evidence import Region

PATIENCE_S = 1.0  # for a frame, before a camera is opened again
RETRY_S = 0.2


class CapturedFrame(NamedTuple):
    stamp_s: float
    develop: Callable[[], Croppable]  # called only if the frame is taken up; raises InputError for a damaged one
    release: Callable[[], None] | None = None  # gives a borrowed buffer back to the camera
    exposure_ms: float | None = None  # if the camera tells or obeys


class CameraError(Exception):
    """The cause, and the way out, of a camera that gives no frames. It must hold no password."""


# Entering opens the camera. Its shots come at the camera's pace, with None at least every second while none does.
Feed = Callable[[], AbstractContextManager[Iterator[CapturedFrame | None]]]


def patience_s(frames_per_s: float) -> float:
    return max(PATIENCE_S, 3 / frames_per_s)


class LiveSource:
    """A FrameSource on the monotonic clock. A feed that fails is opened again; one that ends is not."""

    def __init__(self, name: str, feed: Feed, lens: Lens, frames_per_s: float) -> None:
        self.exposure_ms: float | None = None
        self._name, self._feed, self._size = name, feed, (lens.width_px, lens.height_px)
        self._patience_s = patience_s(frames_per_s)
        self._canvas = Canvas(*self._size)
        self._lock, self._stop, self._arrived = threading.Lock(), threading.Event(), threading.Event()
        self._waiting: CapturedFrame | None = None
        self._taken: CapturedFrame | None = None
        self._picture: Croppable | None = None
        self._count, self._heard_s = 0, time.monotonic()
        self._feed_problem = self._frame_problem = ""
        self._thread = threading.Thread(target=self._read, name="camera", daemon=True)
        self._thread.start()

    @property
    def failing(self) -> bool:
        """Whether a cause is known, as against mere silence."""
        return bool(self._feed_problem or self._frame_problem)

    @property
    def problem(self) -> str:
        silent = time.monotonic() - self._heard_s > self._patience_s
        cause = self._feed_problem or self._frame_problem or ("no frames arrive. Check the camera." if silent else "")
        return cause if not cause or cause.startswith(self._name) else f"{self._name}: {cause}"

    def newest(self, now_s: float) -> Frame | None:
        with self._lock:
            self._arrived.clear()
            if (shot := self._waiting) is None:
                return None
            _release(self._taken)
            self._waiting, self._taken, self._picture, number = None, shot, None, self._count
        try:
            picture = self._develop(shot)
        except InputError as error:
            self._frame_problem = str(error)
            return None
        if picture is None:
            return None
        self._frame_problem, self.exposure_ms = self._wrong_size(picture), shot.exposure_ms
        if self._frame_problem:
            self._picture = None
            return None
        if isinstance(picture, np.ndarray) and shot.release is None:
            return Frame(number, shot.stamp_s, self._whole)
        self._canvas.turn_over()
        return Frame(number, shot.stamp_s, self._parts)

    def wait(self, seconds: float) -> None:
        self._arrived.wait(seconds)

    def close(self) -> None:
        self._stop.set()
        self._thread.join(2 * PATIENCE_S)  # a driver that hangs must not hold up the exit

    def _develop(self, shot: CapturedFrame) -> Croppable | None:
        if shot.release is None:  # decoding takes long, and the thread must go on stamping arrivals meanwhile
            self._picture = shot.develop()
            return self._picture
        with self._lock:
            self._picture = shot.develop() if self._taken is shot else None
            return self._picture

    def _wrong_size(self, picture: Croppable) -> str:
        height, width = picture.shape[:2]
        if (width, height) == self._size:
            return ""
        return (
            f"frames are {width}x{height}, but the rig's lens is {self._size[0]}x{self._size[1]}. "
            "Set the camera to that size, or run `spotwing calibrate lens` at this one."
        )

    def _whole(self, regions: Sequence[Region]) -> NDArray[np.uint8]:
        # Read through the source, so that a frame kept by the caller does not keep a second picture in memory.
        return self._picture if isinstance(self._picture, np.ndarray) else self._parts(regions)

    def _parts(self, regions: Sequence[Region]) -> NDArray[np.uint8]:
        with self._lock:
            return self._canvas.paint(self._picture, regions)

    def _read(self) -> None:
        while not self._stop.is_set():
            try:
                with self._feed() as shots:
                    try:
                        self._pass_on(shots)
                    finally:
                        self._give_back()
            except (CameraError, InputError) as error:
                self._feed_problem = str(error)
            except Exception as error:  # a library's own text may quote the address, password and all
                self._feed_problem = f"{getattr(error, 'strerror', None) or type(error).__name__}. Check the camera."
            else:
                self._feed_problem = "the recording has ended."
                return
            self._stop.wait(RETRY_S)

    def _pass_on(self, shots: Iterator[CapturedFrame | None]) -> None:
        for shot in shots:
            if shot is not None:
                with self._lock:
                    _release(self._waiting)
                    self._waiting, self._count = shot, self._count + 1
                    self._arrived.set()
                self._feed_problem, self._heard_s = "", time.monotonic()
            if self._stop.is_set():
                return

    def _give_back(self) -> None:
        """Return borrowed buffers before the camera that owns them is closed."""
        with self._lock:
            if self._waiting is not None and self._waiting.release is not None:
                shot, self._waiting = self._waiting, None
                _release(shot)
            if self._taken is not None and self._taken.release is not None:
                shot, self._taken, self._picture = self._taken, None, None
                _release(shot)


def _release(shot: CapturedFrame | None) -> None:
    if shot is not None and shot.release is not None:
        shot.release()
