"""A flight's ground and weeds, each shared out so that the parts add up to the whole."""

from collections import Counter
from enum import Enum
from typing import NamedTuple

from edge.ground.cell_set import CellSet
from edge.spray.causes import LEFT_ALONE, Reason
from spotwing.maps.flights import FlightMap


class Ground(Enum):
    """What became of ground under the boom. The first that applies counts."""

    SPRAYED = "Sprayed"
    UNKNOWN = "Unknown: the log does not say"
    TREATED = "Sprayed by an earlier flight"
    SKIPPED = "Skipped in a hold"
    NOT_SEEN = "Not seen"
    DRY = "Seen and left dry"


class Account(NamedTuple):
    """Weeds are in square metres by class. Ground is rounded as it is printed, so that its sums are those shown."""

    ground: dict[Ground, CellSet]
    ground_m2: dict[Ground, float]
    sprayed: Counter[str]
    missed: dict[Reason, Counter[str]]  # the largest cause first
    left_alone: dict[Reason, Counter[str]]

    @property
    def worked_m2(self) -> float:
        """The ground that was decided on. What was skipped or not seen is no saving."""
        return self.ground_m2[Ground.SPRAYED] + self.ground_m2[Ground.DRY]


def account_of(flight: FlightMap) -> Account:
    ground, left = {}, flight.passed
    for kind, cells in (
        (Ground.SPRAYED, CellSet.union(flight.sprayed)),
        (Ground.UNKNOWN, flight.unknown | flight.dry_ground.unread),
        (Ground.TREATED, CellSet.union(flight.earlier)),
        (Ground.SKIPPED, flight.passed - flight.free),
        (Ground.NOT_SEEN, flight.passed - flight.findings.seen),
        (Ground.DRY, flight.passed),
    ):
        ground[kind], left = left & cells, left - cells
    sprayed, dry = Counter[str](), dict[Reason, Counter[str]]()
    for name, shares in flight.dry_weeds.items():
        wet = flight.findings.weeds[name].count - sum(cells.count for cells in shares.values())
        sprayed.update({name: wet * flight.cell_m**2})
        for reason, cells in shares.items():
            dry.setdefault(reason, Counter()).update({name: flight.area_m2(cells)})
    causes = sorted(dry, key=lambda reason: -dry[reason].total())
    return Account(
        ground,
        {kind: round(flight.area_m2(cells), 1) for kind, cells in ground.items()},
        sprayed,
        {reason: dry[reason] for reason in causes if reason not in LEFT_ALONE},
        {reason: dry[reason] for reason in causes if reason in LEFT_ALONE},
    )
