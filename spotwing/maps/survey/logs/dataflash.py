"""ArduPilot's own log, a DataFlash .BIN, as the samples that a telemetry log gives."""

import io
import math
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from edge.errors import InputError
from firmware_bridge.link.mavlink import dialect

SIGNATURES = (b"\xa3\x95", b"FMT,")  # binary, and as Mission Planner turns it into text
KINDS = ["ATT", "POS", "GPS", "RFND", "CAM"]
GOOD_RANGE = 4  # a rangefinder's status


class Row(NamedTuple):
    time_s: float  # Unix time by the GPS, or else since boot
    kind: str
    values: tuple[float, ...]


def is_dataflash(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(SIGNATURES)


def read_dataflash(path: Path) -> list[Row]:
    """Return a row for the log's start, then attitudes, positions, ranges, fixes and camera triggers."""
    from pymavlink import DFReader

    with path.open("rb") as file:
        reader = DFReader.DFReader_binary if file.read(2) == SIGNATURES[0] else DFReader.DFReader_text
    try:
        # It prints a line for each damaged record, and then reads on. A gap is refused where a picture needs it.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), reader(str(path)) as log:
            return list(_rows(log))
    except Exception as error:  # it raises whatever its own code trips on
        raise InputError(f"{path}: a DataFlash log that cannot be read ({error!r:.80}). Download it again.") from error


def _rows(log: Any) -> Iterator[Row]:
    velocity, started = (0.0, 0.0), False
    while (message := log.recv_match(type=KINDS)) is not None:
        time_s, fields = message._timestamp, message.to_dict()
        if not started:
            started = True
            yield Row(time_s, "start", ())
        match message.get_type():
            case "ATT":
                yield Row(time_s, "attitude", _radians(fields, "Roll", "Pitch", "Yaw"))
            case "POS":
                yield Row(time_s, "position", (fields["Lat"], fields["Lng"], fields["RelHomeAlt"], *velocity))
            case "GPS" if fields.get("U", 1):  # the receiver in use
                course = math.radians(fields["GCrs"])
                velocity = fields["Spd"] * math.cos(course), fields["Spd"] * math.sin(course)
                yield Row(time_s, "fix", (fields["Status"],))
            case "RFND" if (fields.get("Stat"), fields.get("Orient")) == (
                GOOD_RANGE,
                dialect.MAV_SENSOR_ROTATION_PITCH_270,
            ):
                yield Row(time_s, "range", (_metres(message, "Dist"),))
            case "CAM" if not fields.get("I"):  # the first camera; older firmware spells the angles out
                angles = _radians(fields, *("RPY" if "R" in fields else ("Roll", "Pitch", "Yaw")))
                yield Row(time_s, "trigger", (fields["Lat"], fields["Lng"], *angles))


def _radians(fields: dict[str, float], *names: str) -> tuple[float, ...]:
    return tuple(math.radians(fields[name]) for name in names)


def _metres(message: Any, name: str) -> float:
    """pymavlink scales the types that are defined in hundredths, but not a plain integer of centimetres."""
    value = getattr(message, name)
    return value / 100 if isinstance(value, int) else value
