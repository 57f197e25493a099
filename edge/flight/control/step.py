"""The control step: telemetry and findings in, leases and the log out. It runs at 50 Hz and never waits."""

import struct
from collections.abc import Sequence
from pathlib import Path

import shapely

from edge.flight.control.decider import Decider
from edge.flight.control.navigation import Navigator, readings_of
from edge.flight.control.pilot_notices import PilotNotices
from edge.flight.messages import PoseUpdate, VisionReport
from edge.log.records import CONTROL_NAME, TLOG_NAME, Anchor, Tick
from edge.log.treated_ground import TreatedGround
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
        self._rig, self._site, self._writer, self._wet = rig, site, writer, wet
        self._log, self._tlog = writer.open(folder / CONTROL_NAME), writer.open(folder / TLOG_NAME)
        self._unix_offset_s = EARLIEST_UNIX_S
        self.autopilot = Autopilot(
            transport, rig.valve_setup(signing_key), tank_battery=rig.vehicle.tank_battery, record=self._record
        )
        self.driver = open_driver(self.autopilot)
        self._navigator, self._decider = Navigator(rig.vehicle), Decider(rig)
        self._notices = PilotNotices(self.autopilot, wet)
        self._treated_ground: TreatedGround | None = None
        self._report, self._sight = VisionReport(None), None if site.prescription else Sight()
        self._top_speed_m_s: float | None = None
        self._trusted, self._readings = (False, 0), Readings()

    def step(self, now_s: float, reports: Sequence[VisionReport], late_s: float = 0.0) -> PoseUpdate:
        samples = self.autopilot.poll(now_s)
        readings = readings_of(self.autopilot.status, self._rig, now_s)
        self._keep_bearings(now_s, samples, readings.conditions(self._rig.limits).good_fix)
        poses = self._navigator.hear(samples)
        findings = [report.finding for report in reports if report.finding is not None]
        if reports and self._sight is not None:
            self._report, self._sight = reports[-1], self._sight._replace(heard_s=now_s)
            for finding in findings:
                self._sight, self._top_speed_m_s = Sight(now_s, finding.exposed_s, finding.hold), finding.top_speed_m_s

        readings = readings._replace(
            valve_problem=(self._wet and self.driver.reason_not_ready(now_s)) or "",
            log_problem=self._writer.problem(now_s) or ("" if self._report.logging else "vision's log fails"),
            camera_problem=self._report.problem,
        )
        self._readings, conditions = readings, readings.conditions(self._rig.limits)
        epoch, pose = self._navigator.epoch, self._navigator.pose
        decision = self._decider.decide(now_s, epoch, pose, conditions, self._sight, findings)
        self.driver.command(self._leases(decision, now_s), now_s)

        if self._wet and self._treated_ground is not None and len(decision.strokes):
            self._treated_ground.add(decision.strokes, now_s + self._unix_offset_s)
        self.tick = Tick(
            time_s=now_s,
            epoch=epoch,
            pose=pose,
            conditions=conditions,
            sight=self._sight,
            arrived=[finding.exposed_s for finding in findings],
            hold=decision.hold,
            windows=decision.windows,
            confirmed=[self._confirmed(sample) for sample in samples if isinstance(sample, Outputs)],
            finished=decision.finished,
            unlooked_share=decision.unlooked_share,
            unseen_share=decision.unseen_share,
            commands=self.driver.messages,
            late_s=late_s,
        )
        self._log.record(self.tick)
        self._notices.step(now_s, decision.hold, abs(pose.velocity) if pose else 0.0, self._top_speed_m_s)
        return PoseUpdate(epoch, poses)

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
                self._anchor(now_s, position)

    def _anchor(self, now_s: float, position: Position) -> None:
        rig, site = self._rig, self._site
        origin = self._navigator.origin = site.origin_for(position.latitude_deg, position.longitude_deg)
        names = [product.name for product in rig.products]
        self._treated_ground = TreatedGround(Path(rig.log.folder), names, origin, now_s + self._unix_offset_s)
        if self._wet:
            self._treated_ground.open(self._writer)
        zones, treated = site.zones(rig, origin), self._treated_ground.recent(rig.aim.treat_again_h).tobytes()
        anchor = Anchor(
            *origin, self._unix_offset_s, shapely.to_wkb(zones.field), shapely.to_wkb(zones.no_spray), treated
        )
        self._log.record(anchor)
        self._decider.anchor(anchor, site.prescription(origin) if site.prescription else None)

    def _leases(self, decision: Decision, now_s: float) -> list[Window | None]:
        leases = [Window(*window) if window and self._wet else None for window in decision.windows]
        if self._rig.valves.pump_output is not None:
            running = self._wet and decision.hold is None
            leases.append(Window(now_s, now_s + self._rig.valves.lease_ms / 1000) if running else None)
        return leases

    def _confirmed(self, outputs: Outputs) -> tuple[float, int]:
        sections = outputs.open[: len(self._rig.boom.sections)]
        return outputs.time_s, sum(is_open << section for section, is_open in enumerate(sections))

    def _record(self, now_s: float, frame: bytes) -> None:
        self._tlog.append(struct.pack(">Q", round(1e6 * (now_s + self._unix_offset_s))) + frame)
