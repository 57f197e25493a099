"""The map and the sprayer together: the part of control that replay runs again."""

from collections.abc import Iterable

import numpy as np
import shapely

from edge.flight.messages import MapUpdate
from edge.ground.pose import Pose
from edge.ground.weed_map import Ground, WeedMap
from edge.ground.zones.permitted import Zones
from edge.log.records import Anchor
from edge.rig.schema import Rig
from edge.spray.dose import STROKE
from edge.spray.interlocks import Conditions, Sight, Situation
from edge.spray.sprayer import Decision, Sprayer


class Decider:
    def __init__(self, rig: Rig) -> None:
        self._aim = rig.aim
        self._sprayer = Sprayer(rig.boom, rig.valves, rig.products, rig.aim, rig.limits, rig.steered)
        self._epoch = 0
        self._weeds = WeedMap(rig.aim.cell_m, rig.aim.trust_s)
        self._prescription: Ground | None = None

    @property
    def situation(self) -> Situation:
        return self._sprayer.situation

    def anchor(self, anchor: Anchor, prescription: Ground | None = None) -> None:
        self._sprayer.zones = Zones(shapely.from_wkb(anchor.field), shapely.from_wkb(anchor.no_spray))
        self._sprayer.dose.restore(np.frombuffer(anchor.treated, STROKE))
        self._prescription = prescription

    def decide(
        self,
        now_s: float,
        epoch: int,
        pose: Pose | None,
        conditions: Conditions,
        sight: Sight | None,
        findings: Iterable[MapUpdate],
    ) -> Decision:
        if epoch != self._epoch:
            self._epoch, self._weeds = epoch, WeedMap(self._aim.cell_m, self._aim.trust_s)
            self._sprayer.ground_changed()
        for finding in findings:
            for marks in finding.marks if finding.epoch == epoch else ():
                self._weeds.mark(marks, finding.exposed_s)
                self._sprayer.ground_changed()
        return self._sprayer.decide(now_s, pose, conditions, self._prescription or self._weeds, sight)
