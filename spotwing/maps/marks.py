"""A model's scores as marks on a map: the flight's own placing and thresholds, with a flag for each weed class."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge.class_names import class_indexes
from edge.ground.placement import place
from edge.ground.projection import Rectangle, View
from edge.ground.weed_map import Marks
from edge.spray.targets import Targets

Scores = NDArray[np.uint8]  # (rows, columns, classes)


class ScoreMarker:
    """Each level has the score from which each weed counts. Its flags follow those of the level before it."""

    def __init__(self, classes: Sequence[str], *levels: Mapping[str, float]) -> None:
        self.weeds = list(levels[0])
        self._planes = [classes.index(name) for name in self.weeds]
        self._levels = levels
        self._least = np.array([int(255 * min(level[name] for level in levels)) for name in self.weeds], np.uint8)

    def weed_scores(self, scores: Scores) -> Scores:
        """Return the weeds' planes. Placing costs least where scores are level, so those that cannot count are zero."""
        planes = scores.transpose(2, 0, 1)[self._planes]
        planes *= planes >= self._least[:, None, None]
        return planes.transpose(1, 2, 0)

    def marks(
        self, scores: Scores, seen: NDArray[np.bool_], spans: Rectangle, within: Rectangle, view: View, cell_m: float
    ) -> Marks:
        """`scores` come from `weed_scores`."""
        return self._targets.marks(place(scores, seen, spans, within, view, cell_m))

    @cached_property
    def _targets(self) -> Targets:
        """Made late, since flags overflow for the many classes that a map refuses."""
        rules = [(index, level[name]) for level in self._levels for index, name in enumerate(self.weeds)]
        return Targets(len(self.weeds), [(*rule, number) for number, rule in enumerate(rules)])


def pick_classes(wanted: Sequence[str], classes: Sequence[str], source: str) -> list[str]:
    """Return the wanted classes as `classes` spells them."""
    return [classes[index] for index in class_indexes(wanted, classes, f"{source}:")]
