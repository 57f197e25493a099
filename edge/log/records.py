"""What a flight log holds. Records are stored as arrays: add fields only at the end, with a default."""

import zlib
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edge.ground.alignment.correction import CameraEstimate, Correction
from edge.ground.pose import Pose
from edge.ground.projection import Rectangle
from edge.spray.interlocks import Conditions, Hold, Sight
from edge.spray.sprayer import Spray

FORMAT_VERSION = 2
HEADER_NAME = "flight.json"
TLOG_NAME = "flight.tlog"
CONTROL_NAME = "control.log"
VISION_NAMES = "vision-*.log"  # one for each start of the vision process


class ModelNote(Struct, frozen=True):
    name: str
    sha256: str
    classes: tuple[str, ...]
    crop: str | None
    thresholds: dict[str, float]
    credit: str


class Header(Struct, frozen=True):
    """flight.json."""

    format_version: int
    software: str
    rig: dict[str, Any]  # every setting, defaults included, less any password
    model: ModelNote | None  # None for a prescription
    wet: bool  # False for a dry run
    simulated: bool


class Record(Struct, frozen=True, array_like=True, tag=True):
    """Times are on the flight's monotonic clock, and places in metres from the anchor."""


class Anchor(Record, frozen=True):
    """Ties the log to the Earth and to GPS time. It comes before the first pose."""

    latitude_deg: float
    longitude_deg: float
    unix_offset_s: float
    field: bytes | None  # WKB, x east and y north. Each tick's `margin_m` comes on top; version 1 applied it here
    no_spray: bytes | None  # with its buffer
    treated: bytes = b""  # version 1 kept all of `Treated` here


class Treated(Record, frozen=True):
    """Some of the ground that earlier flights wetted. These follow the anchor, one a tick."""

    strokes: bytes  # as edge.spray.dose.STROKE; a product that is not in the rig counts as each that is


class End(Record, frozen=True):
    """The flight was stopped in good order."""

    time_s: float


class Tick(Record, frozen=True):
    """One turn of the valve loop: all that it decided from, and what it decided."""

    time_s: float
    epoch: int  # rises whenever positions stop being comparable with earlier ones
    pose: Pose | None
    conditions: Conditions
    sight: Sight | None
    arrived: list[float]  # `exposed_s` of the looks that reached the map
    hold: Hold | None
    windows: list[tuple[float, float] | None]  # commanded, by section
    confirmed: list[tuple[float, int]]  # the autopilot's reports: a time, and a bit for each open output
    finished: list[Spray]
    unlooked_share: float  # of the ground under the boom
    unseen_share: float
    commands: int  # valve messages sent so far
    late_s: float  # after the tick's deadline
    closed: bytes = b""  # by section, when nothing holds: the code of the cause that bars its ground now, or 0
    dose: float | None = None  # the lowest of the open sections, over the dose at the working speed


ControlRecord = Anchor | Treated | Tick | End


class Patch(Struct, frozen=True, array_like=True):
    """A model's scores for one region of a frame."""

    within: Rectangle  # the pixels that were asked for
    spans: Rectangle  # the pixels that the grid covers
    shape: tuple[int, int, int]  # rows, columns, classes
    packed: bytes  # zlib of one plane for each class and one of `seen`

    @classmethod
    def of(cls, within: Rectangle, spans: Rectangle, scores: NDArray[np.uint8], seen: NDArray[np.bool_]) -> "Patch":
        planes = scores.transpose(2, 0, 1).tobytes() + seen.tobytes()
        return cls(within, spans, (scores.shape[0], scores.shape[1], scores.shape[2]), zlib.compress(planes, 1))

    def unpack(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """Return scores and seen."""
        rows, columns, classes = self.shape
        planes = zlib.decompressobj().decompress(self.packed, rows * columns * (classes + 1))
        grid = np.frombuffer(planes, np.uint8).reshape(classes + 1, rows, columns)
        return grid[:-1].transpose(1, 2, 0), grid[-1] != 0


class Look(Record, frozen=True):
    """One frame that vision took up."""

    exposed_s: float
    number: int  # the camera's count
    done_s: float
    epoch: int
    pose: Pose | None  # at the exposure; None if it was not known, and then nothing was placed
    edges: tuple[Pose, Pose] | None  # of a rolling shutter's first and last rows
    patches: list[Patch]
    hold: Hold | None
    model_ms: float
    cells: bytes | None = None  # what it put on the ground, as edge.log.cells.RUN
    correction: Correction | None = None  # that it was placed with; the poses above have its time and height
    estimate: CameraEstimate | None = None
