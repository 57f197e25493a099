"""Feeds a log's ticks and findings to the flight's own decider."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import shapely
from msgspec.structs import replace

from edge.class_names import name_key
from edge.flight.control.decider import Decider
from edge.flight.messages import MapUpdate
from edge.ground.origin import Origin
from edge.ground.pose import PoseHistory
from edge.ground.weed_map import Marks
from edge.log.reader import FlightLog
from edge.log.records import Anchor, Look, Tick, Treated
from edge.rig.prescription import kept_prescription
from edge.rig.schema import Rig
from edge.rig.site import read_site
from edge.spray.dose import STROKE
from edge.spray.sprayer import Decision

Marker = Callable[[Look], list[Marks]]


def rerun(
    log: FlightLog, flown: Rig, rig: Rig, marker: Marker, *, unchanged: bool
) -> Iterator[tuple[Tick, Decision | None]]:
    """Yield each logged tick with what `rig` decides there, or with None once vision's log has ended.

    The autopilot's reports answer only the commands that flew, so they count only in an `unchanged` replay.
    """
    decider, looks, poses = Decider(rig), _Looks(log.looks()), PoseHistory()
    earlier_s, blind = (rig.camera.delay_ms - flown.camera.delay_ms) / 1000, False
    for record in log.control():
        if isinstance(record, Anchor):
            prescription = kept_prescription(rig, log.folder)
            origin = Origin(record.latitude_deg, record.longitude_deg)
            decider.anchor(_anchor_for(record, flown, rig), prescription(origin) if prescription else None)
        elif isinstance(record, Treated):
            decider.treated(_strokes_for(record.strokes, flown, rig))
        if not isinstance(record, Tick):
            continue
        if record.pose is not None:
            poses.add(record.pose)
        findings = []
        for exposed_s in record.arrived:
            look = looks.at(exposed_s)
            blind |= look is None and looks.ended
            if look is not None:
                if earlier_s and look.pose is not None:
                    look = replace(look, pose=poses.at(exposed_s - earlier_s, ahead_s=0.2), edges=None)
                if earlier_s or (rig.lens, rig.mount) != (flown.lens, flown.mount):
                    look = replace(look, correction=None)  # it was estimated for the camera as the flight knew it
                findings.append(MapUpdate(exposed_s, look.epoch, marker(look), look.hold, None))
        confirmed = record.confirmed if unchanged and log.header.wet else None
        inputs = (record.time_s, record.epoch, record.pose, record.conditions, record.sight, findings, confirmed)
        yield record, None if blind else decider.decide(*inputs)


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


def _strokes_for(packed: bytes, flown: Rig, rig: Rig) -> bytes:
    """Number earlier flights' products as `rig` does. One that it lacks bars all of its own, as in flight."""
    strokes, names = np.frombuffer(packed, STROKE), [name_key(product.name) for product in rig.products]
    bars = np.array([[name_key(product.name) == name for name in names] for product in flown.products])
    stroke, product = np.nonzero((bars | ~bars.any(axis=1, keepdims=True))[strokes["product"]])
    strokes = strokes[stroke]
    strokes["product"] = product
    return strokes.tobytes()


def _anchor_for(anchor: Anchor, flown: Rig, rig: Rig) -> Anchor:
    """Read the zones again if the rig names others."""
    anchor = replace(anchor, treated=_strokes_for(anchor.treated, flown, rig))
    if rig.field == flown.field or not (rig.field.boundary or rig.field.no_spray):
        return anchor
    site = read_site(replace(rig, field=replace(rig.field, prescription=None)))
    zones = site.zones(rig, Origin(anchor.latitude_deg, anchor.longitude_deg))
    return replace(anchor, field=shapely.to_wkb(zones.field), no_spray=shapely.to_wkb(zones.no_spray))
