"""Turns a model's class scores into what the ground needs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.ground.placement import PlacedScores
from edge.ground.weed_map import CROP, FIRST_PRODUCT, LOOKED, SEEN, UNSURE, Flags, Marks
from edge.spray.boom import Product

DEFAULT_THRESHOLD = 0.5
CROP_THRESHOLD = 0.3  # lower than a weed's: doubt should keep a harmful product off
UNSURE_FROM = 0.7  # of the threshold


class Targets:
    def __init__(
        self, products: Sequence[Product], classes: Sequence[str], thresholds: Mapping[str, float], crop: str | None
    ) -> None:
        names = [name.casefold() for name in classes]
        self._flags = np.zeros((len(classes), 256), np.int64)  # by class and score
        for index, product in enumerate(products):
            for name in product.classes:
                if name.casefold() not in names:
                    raise InputError(
                        f"products[{index}].classes: the model has no class {name}. It has {', '.join(classes)}."
                    )
                column = names.index(name.casefold())
                if classes[column] == crop and not product.crop_safe:
                    raise InputError(
                        f"products[{index}].classes: {name} is the crop, and the product is not crop_safe."
                    )
                threshold = product.threshold or thresholds.get(classes[column], DEFAULT_THRESHOLD)
                self._flags[column, _score(threshold) :] |= FIRST_PRODUCT << index
                self._flags[column, _score(UNSURE_FROM * threshold) : _score(threshold)] |= UNSURE
        if crop in classes:
            self._flags[list(classes).index(str(crop)), _score(CROP_THRESHOLD) :] |= CROP

    def flags(self, scores: NDArray[np.uint8], seen: NDArray[np.bool_]) -> Flags:
        """Return the map's flags for scores of (..., classes). Unseen ground needs no product, but may be crop."""
        found = np.bitwise_or.reduce(self._flags[np.arange(len(self._flags)), scores], axis=-1)
        return np.where(seen, found | SEEN, found & CROP) | LOOKED

    def marks(self, sighting: PlacedScores) -> Marks:
        return Marks(sighting.rows, sighting.columns, self.flags(sighting.scores, sighting.seen))


def _score(threshold: float) -> int:
    return max(1, round(255 * threshold))
