"""A .tlog or a DataFlash log as the vehicle's poses, for pictures that carry none of their own."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from edge.errors import InputError
from edge.files import MB
from edge.ground.fix import PLAIN_FIX_M, position_error_m
from edge.ground.pose import Pose, Series
from edge.rig.schema import Rig
from firmware_bridge.link.clock import BootClock
from firmware_bridge.link.mavlink import AUTOPILOT_COMPONENT, Codec, Message, dialect, message_id
from firmware_bridge.samples import Attitude, Position, Range
from firmware_bridge.telemetry import Telemetry
from spotwing.maps.survey.logs.dataflash import Row, is_dataflash, read_dataflash
from spotwing.maps.survey.shots import Shot, check_shot
from spotwing.maps.survey.tags import Tags

LARGEST_MB = 512
LONGEST_GAP_S = 0.6  # a ground station's radio brings two samples a second
THINNED_S = 0.035
DAY_S = 86_400
WANTED = {
    message_id(name)
    for name in ("ATTITUDE", "GLOBAL_POSITION_INT", "DISTANCE_SENSOR", "GPS_RAW_INT", "CAMERA_FEEDBACK")
}


class Trigger(NamedTuple):
    """The autopilot's own note of where it was when it fired the camera."""

    time_s: float
    latitude_deg: float
    longitude_deg: float
    attitude_rad: tuple[float, ...]


class TelemetryLog:
    """Times are Unix times on the recorder's clock."""

    def __init__(self, path: Path, rig: Rig, height_m: float | None = None) -> None:
        self.path, self.first_s, self.travelled_m = path, -math.inf, 0.0
        self.triggers: list[Trigger] = []
        self._rig, self._height_m = rig, height_m
        self._attitudes, self._positions = Series(3, math.inf), Series(2, math.inf)
        self._ranges, self._errors = Series(None, math.inf), Series(None, math.inf)
        if path.stat().st_size > LARGEST_MB * MB:
            raise InputError(f"{path}: larger than the limit of {LARGEST_MB} MB for a flight's log. Use one flight's.")
        dataflash = is_dataflash(path)
        for row in read_dataflash(path) if dataflash else _rows(path, rig.link.system):
            if row.time_s - self.first_s > DAY_S:  # a computer with no clock learns the date from the GPS
                self.first_s = row.time_s
            self._store(row)
        if self._positions.newest is None or self._attitudes.newest is None:
            raise InputError(
                f"{path}: is a DataFlash log with no position and attitude (POS and ATT). Give the log of the flight."
                if dataflash
                else f"{path}: holds no position and attitude of system {rig.link.system}. "
                "Give the flight's .tlog or ArduPilot's .BIN, and check link.system in the rig."
            )

    def time_of(self, moment: float | datetime) -> float:
        """Convert a date and time, or seconds from the log's start."""
        return moment.timestamp() if isinstance(moment, datetime) else self.first_s + moment

    def is_below(self, time_s: float, share: float) -> bool:
        """Return whether an aircraft is known to be under this share of its working height, and slow."""
        position, vehicle = self._positions.at(time_s, LONGEST_GAP_S), self._rig.vehicle
        if position is None or self._rig.steered:
            return False
        return position[3] < share * vehicle.height_m and math.hypot(*position[4:]) < self._rig.limits.slowest_m_s

    def check_size(self, name: str, size: tuple[int, int]) -> None:
        lens = self._rig.lens
        if size != (lens.width_px, lens.height_px):
            raise InputError(
                f"{name}: is {size[0]}x{size[1]} pixels, but the rig's lens is {lens.width_px}x{lens.height_px}. "
                "Give a --rig that describes this camera."
            )

    def shot_at(self, name: str, time_s: float, doubt_s: float = 0.0, trigger: Trigger | None = None) -> Shot:
        """`doubt_s` is how far the time may be off."""
        attitude, position = (series.at(time_s, LONGEST_GAP_S) for series in (self._attitudes, self._positions))
        error_m = (self._errors.at(time_s, math.inf) or self._errors.newest or (0, PLAIN_FIX_M))[1]
        if attitude is None or position is None or math.isnan(error_m):
            raise InputError(
                f"{name}: {self.path.name} has no position {time_s - self.first_s:.1f} s in. Check --start."
            )
        _, latitude_deg, longitude_rad, above_home_m, north_m_s, east_m_s = position
        place, angles = (latitude_deg, math.degrees(longitude_rad)), attitude[1:4]
        if trigger is not None:
            place, angles = trigger[1:3], trigger.attitude_rad
        roll_rad, pitch_rad, yaw_rad = angles
        height_m = self._height_m or self._height_at(name, time_s, above_home_m, roll_rad, pitch_rad)
        pose = Pose(0.0, 0.0, 0.0, height_m, roll_rad, pitch_rad, yaw_rad, north_m_s, east_m_s, attitude[4])
        error_m += doubt_s * abs(pose.velocity)
        return check_shot(Shot(name, *place, pose, self._rig.lens, error_m, self._rig.mount))

    def _height_at(self, name: str, time_s: float, above_home_m: float, roll_rad: float, pitch_rad: float) -> float:
        vehicle = self._rig.vehicle
        if vehicle.height_from != "rangefinder":
            return above_home_m if vehicle.height_from == "home" else vehicle.height_m
        if (slant := self._ranges.at(time_s, LONGEST_GAP_S)) is None:
            raise InputError(
                f"{name}: {self.path.name} has no rangefinder height for it. Give --height-m, or over level ground "
                'set vehicle.height_from = "home" in the rig.'
            )
        return slant[1] * math.cos(roll_rad) * math.cos(pitch_rad)

    def _store(self, row: Row) -> None:
        time_s, values = row.time_s, list(row.values)
        match row.kind:
            case "attitude":
                series, values = self._attitudes, [*values, 0.0][:4]  # a DataFlash log's has no rate of turn
            case "position":
                series, values[1] = self._positions, math.radians(values[1])
                elapsed_s = time_s - series.newest[0] if series.newest else 0.0
                self.travelled_m += math.hypot(*values[-2:]) * elapsed_s * (THINNED_S <= elapsed_s < LONGEST_GAP_S)
            case "range":
                series = self._ranges
            case "fix":
                series, values = self._errors, [position_error_m(int(values[0])) if values[0] >= 3 else math.nan]
            case kind:
                self.triggers += [Trigger(time_s, values[0], values[1], row.values[2:])] if kind == "trigger" else []
                return
        if series.newest is None or time_s - series.newest[0] >= THINNED_S:
            series.add((time_s, *values))


def _rows(path: Path, system: int) -> Iterator[Row]:
    telemetry, fired = Telemetry(_RecordedClock(), (), None), None
    for time_s, message in _messages(path, system):
        yield Row(time_s, "start", ())
        if message is None:
            continue
        if message.msgname == "GPS_RAW_INT":
            yield Row(time_s, "fix", (message.fix_type,))
        elif message.msgname == "CAMERA_FEEDBACK":
            if fired != (fired := (message.img_idx, message.time_usec)):
                angles = map(math.radians, (message.roll, message.pitch, message.yaw))
                yield Row(time_s, "trigger", (message.lat / 1e7, message.lng / 1e7, *angles))
        elif isinstance(one := telemetry.read(message, time_s), Attitude):
            yield Row(one.time_s, "attitude", (one.roll_rad, one.pitch_rad, one.yaw_rad, one.yaw_rate_rad_s))
        elif isinstance(one, Position):
            place = one.latitude_deg, one.longitude_deg
            yield Row(one.time_s, "position", (*place, one.above_home_m, one.north_m_s, one.east_m_s))
        elif isinstance(one, Range):
            yield Row(one.time_s, "range", (one.slant_m,))


class _RecordedClock(BootClock):
    """No message arrives before it was sent, so the one that was least late ties the boot clock to the recorder's."""

    _lag_s, _stamp_s = math.inf, -math.inf

    def flight_time(self, stamp_s: float, wrap_s: float, now_s: float) -> float:
        jumped = stamp_s < self._stamp_s - 1.0 or now_s - stamp_s > self._lag_s + 60.0
        self._lag_s, self._stamp_s = min(now_s - stamp_s, math.inf if jumped else self._lag_s), stamp_s
        return stamp_s + self._lag_s


def by_telemetry(log: TelemetryLog, start: float | datetime | None, tags: Sequence[Tags]) -> Callable[[int], Shot]:
    """Match the photos with the log's camera triggers or, given when the first was taken, go by their clock."""
    if start is None and len(log.triggers) != len(tags):
        raise InputError(
            f"{log.path}: records {len(log.triggers)} camera triggers for {len(tags)} photos. "
            "Give --start with the moment of the first photo."
        )
    times = [photo.taken_s() for photo in tags]
    first_s = min((time[0] for time in times if time), default=0.0)

    def place(index: int) -> Shot:
        name, time = str(tags[index].path), times[index]
        log.check_size(name, tags[index].size)
        if start is None:
            return log.shot_at(name, log.triggers[index].time_s, trigger=log.triggers[index])
        if time is None:
            raise InputError(f"{name}: has no time in its EXIF, so --start cannot place it. Log the camera's triggers.")
        return log.shot_at(name, log.time_of(start) + time[0] - first_s, doubt_s=time[1])

    return place


def _messages(path: Path, system: int) -> Iterator[tuple[float, Message | None]]:
    """Yield each record's time, with its message if that is wanted. A record is a time in microseconds and a frame."""
    data, at, codec = path.read_bytes(), 8, Codec(system, 0)
    if data.startswith(b"ULog"):
        raise InputError(f"{path}: is PX4's own ULog, which is not read. Give the ground station's .tlog.")
    while at + 10 <= len(data):
        if data[at] == dialect.PROTOCOL_MARKER_V2:
            size = data[at + 1] + 12 + 13 * (data[at + 2] & 1)
            sender, kind = data[at + 5 : at + 7], int.from_bytes(data[at + 7 : at + 10], "little")
        elif data[at] == dialect.PROTOCOL_MARKER_V1:
            size, sender, kind = data[at + 1] + 8, data[at + 3 : at + 5], data[at + 5]
        else:
            size = 0
        time_s = int.from_bytes(data[at - 8 : at], "big") / 1e6
        if not size or time_s > 2**32:  # damage: look for the next record
            at = min(
                (found for marker in b"\xfd\xfe" if (found := data.find(marker, at + 1, at + 4096)) > 0),
                default=at + 4096,
            )
            continue
        wanted = kind in WANTED and tuple(sender) == (system, AUTOPILOT_COMPONENT)
        yield time_s, next(iter(codec.decode(data[at : at + size])), None) if wanted else None
        at += size + 8
