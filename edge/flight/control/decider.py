"""The map and the sprayer together: the part of control that replay runs again."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from msgspec.structs import replace

from edge.class_names import FALLOW, name_key
from edge.flight.messages import MapUpdate
from edge.ground.pose import Pose
from edge.ground.weed_map import Ground, WeedMap
from edge.ground.zones.permitted import Zones
from edge.log.records import Anchor
from edge.rig.schema import Rig
from edge.spray.dose import STROKE
from edge.spray.interlocks import Conditions, Sight, Situation
from edge.spray.output_check import OutputCheck, Report
from edge.spray.sprayer import Decision, Sprayer

REPORT_S = 0.025  # from one report of the outputs to the next, at most


def sprayer_of(rig: Rig) -> Sprayer:
    setup = rig.valve_setup()
    seen_s = [setup.shortest_seen_s(index) for index in range(len(rig.outputs))]
    outputs = OutputCheck(rig.outputs, [max(each - REPORT_S, 0.0) for each in seen_s])
    # A pulse that the autopilot could fail to report would be missing from the record.
    pulse_ms = max(rig.valves.shortest_pulse_ms, 1000 * max(seen_s[: len(rig.boom.sections)]))
    valves = replace(rig.valves, shortest_pulse_ms=pulse_ms)
    fallow, speed_m_s = name_key(rig.field.crop) == FALLOW, rig.vehicle.speed_m_s
    return Sprayer(rig.boom, valves, rig.products, rig.aim, rig.limits, rig.steered, fallow, speed_m_s, outputs)


class Decider:
    def __init__(self, rig: Rig) -> None:
        self._aim = rig.aim
        self._sprayer = sprayer_of(rig)
        self._epoch = 0
        self._weeds = WeedMap(rig.aim.cell_m, rig.aim.trust_s)
        self._prescription: Ground | None = None

    @property
    def situation(self) -> Situation:
        return self._sprayer.situation

    def anchor(self, anchor: Anchor, prescription: Ground | None = None, zones: Zones | None = None) -> None:
        """`zones` are the anchor's own, if they are at hand."""
        self._sprayer.zones = zones or Zones(shapely.from_wkb(anchor.field), shapely.from_wkb(anchor.no_spray))
        self._prescription = prescription
        self.treated(anchor.treated)

    def treated(self, strokes: bytes) -> None:
        self._sprayer.dose.restore(np.frombuffer(strokes, STROKE))

    def decide(
        self,
        now_s: float,
        epoch: int,
        pose: Pose | None,
        conditions: Conditions,
        sight: Sight | None,
        findings: Iterable[MapUpdate],
        confirmed: Sequence[Report] | None = None,
    ) -> Decision:
        if epoch != self._epoch:
            self._epoch, self._weeds = epoch, WeedMap(self._aim.cell_m, self._aim.trust_s)
            self._sprayer.ground_changed()
        for finding in findings:
            for marks in finding.marks if finding.epoch == epoch else ():
                self._weeds.mark(marks, finding.exposed_s)
                self._sprayer.ground_changed()
        return self._sprayer.decide(now_s, pose, conditions, self._prescription or self._weeds, sight, confirmed)
