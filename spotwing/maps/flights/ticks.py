"""The valve loop's records as columns, for one log or for several on the clock of the first."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.ground.cell_set import Intervals
from edge.ground.pose import Floats, Pose
from edge.log.reader import FlightLog
from edge.log.records import Anchor, End, Tick, Treated
from edge.log.writer import FLUSH_S, SYNC_S
from edge.rig.geometry import TICK_S
from edge.rig.schema import Rig
from edge.spray.causes import CODES, Cause
from models.training.progress import Progress

LONGEST_TICK_S = 0.5
MOST_COMMANDS = 20  # that one tick sends; more across a gap were sent by ticks that are lost
SAME_BOOT_S = 1.0  # two logs whose clocks agree this well lost no power between them
NOT_RECORDED, NOT_RUNNING = CODES[Cause.NOT_RECORDED], CODES[Cause.NOT_RUNNING]
MOMENT = np.dtype(
    [(name, "f8") for name in ("time_s", "hold", "armed", "on_mission", "fix", "heard", "margin_m", "dose", "wind_m_s")]
)
MOMENT_SIZE = MOMENT.itemsize // 8


class Part(NamedTuple):
    """One start of the flight software."""

    log: FlightLog
    anchor: Anchor
    later_s: float  # added to its times


class Ticks:
    """Each moment lasts until the next. Time with no tick is a moment too, whose hold says why it has none."""

    def __init__(self, parts: Sequence[Part], rig: Rig, progress: Progress) -> None:
        self._rig = rig
        self._moments, self._poses, self._reports, self._commands, self._arrivals = (array("d") for _ in range(5))
        self._closed = bytearray()
        self.starts_s: list[float] = []  # of each part
        self.ends_s: list[float] = []
        self.cut_s: list[tuple[float, float]] = []  # after a log that stops in flight: what may not have been written
        self.treated = bytearray(parts[0].anchor.treated)  # what flights before this one sprayed
        self.treated_lost = False
        for index, part in enumerate(parts):
            following = parts[index + 1] if index + 1 < len(parts) else None
            same_boot = following is not None and abs(following.later_s - part.later_s) < SAME_BOOT_S
            self._read(part, index, FLUSH_S if same_boot else SYNC_S, progress)
        self.moments = np.frombuffer(self._moments, MOMENT)
        self.moments["time_s"] = np.maximum.accumulate(self.moments["time_s"])
        self.closed = np.frombuffer(self._closed, np.uint8).reshape(-1, len(rig.boom.sections))
        self.poses = _table(self._poses, 1 + len(Pose._fields))  # the part's index, then a Pose on its own clock
        self.reports = _table(self._reports, 2)  # time, and a bit for each open output
        self.commands = _table(self._commands, 3)  # section, and when it was to open and close
        self.arrivals = _table(self._arrivals, 2)  # when a frame was exposed, and when its findings reached the map

    @property
    def times_s(self) -> Floats:
        return self.moments["time_s"]

    def spans(self, where: NDArray[np.bool_], earlier_s: float = 0.0) -> Intervals:
        """Return the milliseconds that these moments last."""
        ends_s = np.r_[self.times_s[1:], self.times_s[-1:]]
        return milliseconds(self.times_s[where] - earlier_s, ends_s[where])

    def at(self, times_s: Floats) -> NDArray[np.void]:
        return self.moments[np.maximum(np.searchsorted(self.times_s, times_s, "right") - 1, 0)]

    def _read(self, part: Part, index: int, unwritten_s: float, progress: Progress) -> None:
        later_s, modes, free = part.later_s, self._rig.limits.modes, bytes(len(self._rig.boom.sections))
        # Version 1 does not say why a section stayed closed.
        unexplained = bytes([NOT_RECORDED]) * len(free) if part.log.header.format_version == 1 else free
        last: Tick | None = None
        damaged = ended = False
        pose_s, since_treated = -np.inf, np.inf
        for record in progress(part.log.control_and_damage(), "Valves", None):
            since_treated += 1
            if not isinstance(record, Tick):
                if isinstance(record, Anchor | Treated):
                    if index == 0 and part.log.header.format_version > 1:
                        self.treated += record.strokes if isinstance(record, Treated) else b""
                        since_treated = 0
                elif not (ended := isinstance(record, End)):
                    damaged = True
                    self.treated_lost |= since_treated <= 2 and not record.cut  # they alternate with ticks
                continue
            time_s, pose, conditions = record.time_s + later_s, record.pose, record.conditions
            if last is None:
                self.starts_s.append(time_s)
            elif damaged or record.time_s - last.time_s > LONGEST_TICK_S:
                ran = damaged or record.commands - last.commands > MOST_COMMANDS
                self._break_off(last, later_s, NOT_RECORDED if ran else NOT_RUNNING)
            moved = pose is not None and pose.time_s != pose_s
            if moved and pose is not None:
                pose_s = pose.time_s
                self._poses.append(index)
                self._poses.extend(pose)
            self._moments.extend(
                (
                    time_s,
                    0 if record.hold is None else CODES[record.hold],
                    conditions.armed,
                    conditions.armed and conditions.mode in modes,
                    conditions.good_fix,
                    moved or bool(record.confirmed),
                    conditions.margin_m,
                    record.dose or 1.0,
                    conditions.wind_m_s,
                )
            )
            self._closed += record.closed or unexplained
            for report_s, bits in record.confirmed:
                self._reports.extend((min(report_s + later_s, time_s), bits))
            for spray in record.finished:
                self._commands.extend((spray.section, spray.open_s + later_s, spray.close_s + later_s))
            for exposed_s in record.arrived:
                self._arrivals.extend((exposed_s + later_s, time_s))
            last, damaged = record, False
        if last is not None:
            self._break_off(last, later_s, NOT_RUNNING, leased=not ended)
            self.ends_s.append(end_s := last.time_s + later_s)
            if last.conditions.armed and not ended:
                self.cut_s.append((end_s, end_s + unwritten_s + self._rig.valves.lease_ms / 1000))

    def _break_off(self, last: Tick, later_s: float, code: int, leased: bool = True) -> None:
        """Note that no tick follows this one. Its leases run on."""
        self._moments.extend(self._moments[-MOMENT_SIZE:])
        self._moments[-MOMENT_SIZE : 2 - MOMENT_SIZE] = array("d", (last.time_s + later_s + TICK_S, code))
        self._closed += bytes(len(last.windows))
        for section, window in enumerate(last.windows):
            if window is not None:
                close_s = window[1] if leased else min(window[1], last.time_s)
                self._commands.extend((section, window[0] + later_s, close_s + later_s))


def milliseconds(from_s: Floats, to_s: Floats) -> Intervals:
    return Intervals(*(np.rint(1000 * np.asarray(times_s)).astype(np.int64) for times_s in (from_s, to_s)))


def _table(values: "array[float]", columns: int) -> Floats:
    return np.frombuffer(values).reshape(-1, columns)
