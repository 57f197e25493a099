"""The control step: telemetry and findings in, leases and the log out. It runs at 50 Hz and never waits."""

import struct
from collections.abc import Sequence
from pathlib import Path

from edge.flight.control.anchorage import Anchorage
from edge.flight.control.decider import Decider
from edge.flight.control.navigation import Navigator, readings_of
from edge.flight.control.pilot_notices import PilotNotices
from edge.flight.messages import PoseUpdate, VisionReport
from edge.ground.fix import RTK_FIXED
from edge.log.records import CONTROL_NAME, TLOG_NAME, Anchor, End, Tick
from edge.log.writer import LogWriter
from edge.rig.schema import Rig
from edge.rig.site import Site
from edge.spray.interlocks import Hold, Readings, Sight, Situation
from edge.spray.sprayer import Decision
from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.transport import Transport
from firmware_bridge.outputs import Window
from firmware_bridge.samples import Outputs, Position, Sample
from firmware_bridge.valves import open_driver

EARLIEST_UNIX_S = 1.0e9  # stamps the .tlog until the GPS gives the time; the wall clock may be anything


class Control:
    """A dry run (`wet` false) decides and logs in the same way, and leases nothing."""

    def __init__(
        self,
        rig: Rig,
        site: Site,
        transport: Transport,
        folder: Path,
        writer: LogWriter,
        *,
        wet: bool,
        signing_key: bytes | None = None,
    ) -> None:
        self.tick: Tick | None = None  # the latest
        self._rig, self._writer, self._wet = rig, writer, wet
        self._log, self._tlog = writer.open(folder / CONTROL_NAME), writer.open(folder / TLOG_NAME)
        self._unix_offset_s = EARLIEST_UNIX_S
        self.autopilot = Autopilot(
            transport, rig.valve_setup(signing_key), tank_battery=rig.vehicle.tank_battery, record=self._record
        )
        self.driver = open_driver(self.autopilot)
        self._navigator, self._decider = Navigator(rig.vehicle, rig.boom), Decider(rig)
        self._anchorage = Anchorage(rig, site, self._decider, self._log, writer if wet else None)
        self._notices = PilotNotices(self.autopilot, wet, rig.vehicle.speed_m_s)
        self._report, self._sight = VisionReport(None), None if site.prescription else Sight()
        self._top_speed_m_s: float | None = None
        self._trusted, self._readings = (False, 0), Readings()

    def step(self, now_s: float, reports: Sequence[VisionReport], late_s: float = 0.0) -> PoseUpdate:
        samples = self.autopilot.poll(now_s)
        readings = readings_of(self.autopilot.status, self._rig, now_s)
        self._keep_bearings(now_s, samples, readings.conditions(self._rig.limits).good_fix)
        poses = self._navigator.hear(samples, self.autopilot.status)
        findings = [report.finding for report in reports if report.finding is not None]
        if reports and self._sight is not None:
            self._report, self._sight = reports[-1], self._sight._replace(heard_s=now_s)
            for finding in findings:
                self._sight = Sight(now_s, finding.exposed_s, finding.hold, finding.alignment)
                self._top_speed_m_s = finding.top_speed_m_s

        readings = readings._replace(
            valve_problem=(self._wet and self.driver.reason_not_ready(now_s)) or "",
            log_problem=self._writer.problem(now_s) or ("" if self._report.logging else "vision's log fails"),
            camera_problem=self._report.problem,
            rangefinder_heard=self.autopilot.streams.measured_hz.get("DISTANCE_SENSOR", 0.0) > 0,
            wind=self._navigator.wind,
            treated_problem=self._anchorage.problem,
        )
        self._readings, conditions = readings, readings.conditions(self._rig.limits)
        epoch, pose = self._navigator.epoch, self._navigator.pose
        confirmed = [_confirmed(sample) for sample in samples if isinstance(sample, Outputs)]
        obeying = confirmed if self._wet else None
        decision = self._decider.decide(now_s, epoch, pose, conditions, self._sight, findings, obeying)
        self.driver.command(self._leases(decision), now_s)
        self._anchorage.record(decision, now_s + self._unix_offset_s)
        self.tick = Tick(
            time_s=now_s,
            epoch=epoch,
            pose=pose,
            conditions=conditions,
            sight=self._sight,
            arrived=[finding.exposed_s for finding in findings],
            hold=decision.hold,
            windows=decision.windows,
            confirmed=confirmed,
            finished=decision.finished,
            unlooked_share=decision.unlooked_share,
            unseen_share=decision.unseen_share,
            commands=self.driver.messages,
            late_s=late_s,
            closed=decision.closed,
            dose=decision.dose,
        )
        self._log.record(self.tick)
        self._notices.step(self.tick, self._top_speed_m_s)
        return PoseUpdate(epoch, poses, fix_wanders=readings.fix_type < RTK_FIXED)

    @property
    def anchor(self) -> Anchor | None:
        return self._anchorage.logged

    @property
    def situation(self) -> Situation:
        """What the last tick judged."""
        return self._decider.situation._replace(readings=self._readings)

    def explain(self) -> str:
        """Return the state for people: the hold, and whatever is known of its cause."""
        hold = self.tick.hold if self.tick else Hold.NO_LINK
        if hold is None:
            return "spraying" if self._wet else "dry run"
        found = hold.interlock.found(self.situation)
        return f"hold: {hold.value} ({found})" if found else f"hold: {hold.value}"

    def close(self, now_s: float) -> None:
        self.driver.close_all(now_s)
        self.autopilot.close()
        self._log.record(End(now_s))

    def _keep_bearings(self, now_s: float, samples: Sequence[Sample], good_fix: bool) -> None:
        """Anchor the flight at its first fix, and distrust the map after a poor fix or a reboot."""
        status = self.autopilot.status
        trusted = (good_fix, status.reboots)
        if trusted != self._trusted and trusted[0]:
            self._navigator.epoch += 1
        self._trusted = trusted
        if status.unix_offset_s is not None:
            self._unix_offset_s = status.unix_offset_s
            position = next((sample for sample in samples if isinstance(sample, Position)), None)
            if self._navigator.origin is None and position is not None:
                place = position.latitude_deg, position.longitude_deg
                self._navigator.origin = self._anchorage.anchor(*place, now_s, self._unix_offset_s)
        self._anchorage.load_batch()

    def _leases(self, decision: Decision) -> list[Window | None]:
        windows = [*decision.windows, decision.pump][: len(self._rig.outputs)]
        return [Window(*window) if window and self._wet else None for window in windows]

    def _record(self, now_s: float, frame: bytes) -> None:
        self._tlog.append(struct.pack(">Q", round(1e6 * (now_s + self._unix_offset_s))) + frame)


def _confirmed(outputs: Outputs) -> tuple[float, int]:
    return outputs.time_s, sum(is_open << index for index, is_open in enumerate(outputs.open))
