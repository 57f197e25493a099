"""Ties a flight to its site and to the treated ground at the first fix, without ever taking long over a tick."""

from collections.abc import Iterator
from pathlib import Path

import shapely

from edge.errors import InputError
from edge.flight.control.decider import Decider
from edge.ground.origin import Origin
from edge.ground.zones.permitted import Zones
from edge.log.records import Anchor, Treated
from edge.log.treated_ground import TreatedGround, TreatedGroundWriter
from edge.log.writer import Journal, LogWriter
from edge.rig.schema import Rig
from edge.rig.site import Site, nearest_origin
from edge.spray.dose import Strokes
from edge.spray.sprayer import Decision

Outlines = tuple[Zones, bytes | None, bytes | None]  # and the field and the no-spray zones as the log keeps them


class Anchorage:
    """All that grows with the boundary or the record is done here and now, or a batch at a time. `writer` is None
    for a dry run.
    """

    def __init__(self, rig: Rig, site: Site, decider: Decider, log: Journal, writer: LogWriter | None) -> None:
        self.problem = ""  # why the treated ground is not known
        self.logged: Anchor | None = None
        self._rig, self._site, self._decider, self._log, self._writer = rig, site, decider, log, writer
        self._outlines = {origin: _outlines(site.zones(rig, origin)) for origin in site.origins()}
        self._earlier = TreatedGround(Path(rig.log.folder), rig.aim.treat_again_h)
        self._batches: Iterator[Strokes] | None = None
        self._record: TreatedGroundWriter | None = None

    def anchor(self, latitude_deg: float, longitude_deg: float, now_s: float, unix_offset_s: float) -> Origin:
        rig, site, unix_s = self._rig, self._site, now_s + unix_offset_s
        if origin := nearest_origin(self._outlines, latitude_deg, longitude_deg):
            zones, *stored = self._outlines[origin]
        else:  # with no boundary this is a dry run, and far from the boundary no ground is inside it
            origin = Origin(latitude_deg, longitude_deg)
            zones, *stored = _outlines(Zones(shapely.Polygon()) if site.fields else site.zones(rig, origin))
        anchor = self.logged = Anchor(*origin, unix_offset_s, stored[0], stored[1])
        self._log.record(anchor)
        self._decider.anchor(anchor, site.prescription(origin) if site.prescription else None, zones)
        names = [product.name for product in rig.products]
        try:
            self._batches = self._earlier.strokes(names, origin, unix_s)
        except InputError as error:
            self.problem = str(error)
        if self._writer is not None:
            flight = self._log.path.parent
            self._record = TreatedGroundWriter(flight, Path(rig.log.folder), self._writer, names, origin, unix_s)
        return origin

    def load_batch(self) -> None:
        if self._batches is None:
            return
        if (strokes := next(self._batches, None)) is None:
            self._batches, self.problem = None, ""
        else:
            self.problem = "its record is being read"
            self._log.record(Treated(strokes.tobytes()))
            self._decider.treated(strokes.tobytes())

    def record(self, decision: Decision, unix_s: float) -> None:
        if self._record is not None and (len(decision.strokes) or len(decision.freed)):
            self._record.add(decision.strokes, unix_s)
            self._record.free(decision.freed)


def _outlines(zones: Zones) -> Outlines:
    zones.build_indexes()
    return zones, shapely.to_wkb(zones.field), shapely.to_wkb(zones.no_spray)
