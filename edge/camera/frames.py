"""What a flight asks of a camera."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, Protocol

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from edge.settings import Table
from edge.vision.evidence import Region


class Camera(Table, frozen=True):
    source: str = ""  # empty for a rig that only simulates, or sprays from a prescription
    frames_per_s: Annotated[float, Meta(ge=0.1, le=240)] = 10.0
    exposure_ms: Annotated[float, Meta(gt=0, le=100)] = 1.0  # the longest allowed
    delay_ms: Annotated[float, Meta(ge=-200, le=2000)] = 0.0  # from the middle of the exposure to the source's stamp


class Frame(NamedTuple):
    number: int  # counts every frame that the camera gave, so a gap is a dropped frame
    stamp_s: float  # the source's best knowledge of the middle row's mid-exposure, on the flight's clock
    # Returns the whole (height, width, 3) RGB buffer, right at least inside these regions. A source may convert or
    # decode only those. The buffer is the caller's until it asks for the next frame.
    pixels: Callable[[Sequence[Region]], NDArray[np.uint8]]


class FrameSource(Protocol):
    @property
    def problem(self) -> str:
        """Why no frames come, free of passwords; empty if nothing is known to be wrong."""

    def newest(self, now_s: float) -> Frame | None:
        """Return the newest frame that was not yet returned, without waiting."""

    def wait(self, seconds: float) -> None:
        """Return once there is a new frame, or after this long."""

    def close(self) -> None: ...
