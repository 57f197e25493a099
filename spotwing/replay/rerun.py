"""Feeds a log's ticks and findings to the flight's own decider."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import shapely
from msgspec.structs import replace

from edge.flight.control.decider import Decider
from edge.flight.messages import MapUpdate
from edge.ground.origin import Origin
from edge.ground.pose import PoseHistory
from edge.ground.weed_map import Marks
from edge.log.reader import FlightLog
from edge.log.records import Anchor, Look, Tick
from edge.rig.prescription import kept_prescription
from edge.rig.schema import Rig
from edge.rig.site import read_site
from edge.spray.dose import STROKE
from edge.spray.sprayer import Decision

Marker = Callable[[Look], list[Marks]]


def rerun(log: FlightLog, flown: Rig, rig: Rig, marker: Marker) -> Iterator[tuple[Tick, Decision]]:
    """Yield each logged tick with what `rig` decides there. It ends early if vision's log was cut before control's."""
    decider, looks, poses = Decider(rig), _Looks(log.looks()), PoseHistory()
    earlier_s = (rig.camera.delay_ms - flown.camera.delay_ms) / 1000
    for record in log.control():
        if isinstance(record, Anchor):
            prescription = kept_prescription(rig, log.folder)
            origin = Origin(record.latitude_deg, record.longitude_deg)
            decider.anchor(_anchor_for(record, flown, rig), prescription(origin) if prescription else None)
        if not isinstance(record, Tick):
            continue
        if record.pose is not None:
            poses.add(record.pose)
        findings = []
        for exposed_s in record.arrived:
            look = looks.at(exposed_s)
            if look is None and looks.ended:
                return
            if look is not None:
                if earlier_s and look.pose is not None:
                    look = replace(look, pose=poses.at(exposed_s - earlier_s, ahead_s=0.2), edges=None)
                findings.append(MapUpdate(exposed_s, look.epoch, marker(look), look.hold, None))
        yield (
            record,
            decider.decide(record.time_s, record.epoch, record.pose, record.conditions, record.sight, findings),
        )


class _Looks:
    """Finds looks in the order in which they reached control. A killed vision process leaves gaps on both sides."""

    def __init__(self, looks: Iterable[Look]) -> None:
        self._looks = iter(looks)
        self._next = next(self._looks, None)

    @property
    def ended(self) -> bool:
        return self._next is None

    def at(self, exposed_s: float) -> Look | None:
        while self._next is not None and self._next.exposed_s < exposed_s:
            self._next = next(self._looks, None)
        return self._next if self._next is not None and self._next.exposed_s == exposed_s else None


def _anchor_for(anchor: Anchor, flown: Rig, rig: Rig) -> Anchor:
    """Carry the treated ground over by product name, and read the zones again if the rig names others."""
    names = [product.name.casefold() for product in rig.products]
    places = np.array([names.index(old) if (old := p.name.casefold()) in names else -1 for p in flown.products])
    strokes = np.frombuffer(anchor.treated, STROKE)
    strokes = strokes[places[strokes["product"]] >= 0]
    strokes["product"] = places[strokes["product"]]
    anchor = replace(anchor, treated=strokes.tobytes())
    if rig.field == flown.field or not (rig.field.boundary or rig.field.no_spray):
        return anchor
    site = read_site(replace(rig, field=replace(rig.field, prescription=None)))
    zones = site.zones(rig, Origin(anchor.latitude_deg, anchor.longitude_deg))
    return replace(anchor, field=shapely.to_wkb(zones.field), no_spray=shapely.to_wkb(zones.no_spray))
