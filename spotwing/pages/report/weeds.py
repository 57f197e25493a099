"""Each weed that a flight found: its place, score and picture, and whether it was sprayed or why not."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.ground.cell_set import CellSet, keys_of
from edge.ground.grid import Indices
from edge.ground.pose import Floats, Points
from edge.log.cells import FIRST_CLASS_RUN
from edge.spray.causes import CODES, LEFT_ALONE, REASONS
from spotwing.maps.flights import FlightMap

SPRAYED_FROM = 0.5  # of a weed's cells
PICTURE_REACH_M = 0.15  # from a small weed to the middle of a picture that shows it


class Weeds(NamedTuple):
    """Arrays with an item for each weed."""

    classes: Indices
    places: Points
    areas_m2: Floats
    scores: Floats  # NaN for a prescription
    wetted: Floats  # the share
    causes: NDArray[np.uint8]  # the code of what left the most of it dry, or 0 if it counts as sprayed

    @property
    def left_alone(self) -> NDArray[np.bool_]:
        return np.isin(self.causes, [CODES[reason] for reason in LEFT_ALONE])

    @property
    def missed(self) -> NDArray[np.bool_]:
        return (self.causes != 0) & ~self.left_alone

    def by_interest(self) -> Indices:
        """Return the missed weeds first, and the large before the small."""
        return np.lexsort((-self.areas_m2, ~self.missed))

    def nearest(self, pictures: Points) -> Indices:
        """Return the picture that shows each weed, or -1."""
        found = np.full(len(self.places), -1)
        tree = shapely.STRtree(shapely.points(pictures.real, pictures.imag))
        weed, picture = tree.query_nearest(shapely.points(self.places.real, self.places.imag), all_matches=False)
        near = np.abs(self.places[weed] - pictures[picture]) <= PICTURE_REACH_M + np.sqrt(self.areas_m2[weed]) / 2
        found[weed[near]] = picture[near]
        return found


def weeds_of(flight: FlightMap) -> Weeds:
    return Weeds(*map(np.concatenate, zip(*_by_class(flight), strict=True)))


def _by_class(flight: FlightMap) -> Iterator[Weeds]:
    note, runs = flight.header.model, flight.findings.runs
    for index, (name, cells) in enumerate(flight.findings.weeds.items()):
        patches = cells.patches()
        counts, middles = cells.patch_middles(patches)
        scores, dry = np.full(len(counts), np.nan), np.zeros((len(REASONS), len(counts)))
        if note is not None:
            own = runs[runs["kind"] == FIRST_CLASS_RUN + note.classes.index(name)]
            np.fmax.at(scores, patches[cells.run_of(keys_of(own["row"], own["column"]))], own["score"] / 255)
        for reason, share in flight.dry_weeds[name].items():
            dry[CODES[reason]] = _counts(share, cells, patches, len(counts))
        wetted = 1 - dry.sum(axis=0) / counts
        causes = np.where(wetted >= SPRAYED_FROM, 0, dry.argmax(axis=0)).astype(np.uint8)
        yield Weeds(
            np.full(len(counts), index), middles * flight.cell_m, counts * flight.cell_m**2, scores, wetted, causes
        )


def _counts(part: CellSet, cells: CellSet, patches: Indices, count: int) -> Floats:
    return np.bincount(patches[cells.run_of(part.starts)], part.ends - part.starts, count).astype(float)
