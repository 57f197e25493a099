"""Turns a model's class scores into what the ground needs."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edge.class_names import class_index, class_indexes
from edge.errors import InputError
from edge.ground.placement import PlacedScores
from edge.ground.weed_map import CROP, FIRST_PRODUCT, LOOKED, SEEN, UNSURE, Flags, Marks
from edge.spray.boom import Product

DEFAULT_THRESHOLD = 0.5
CROP_THRESHOLD = 0.3  # lower than a weed's: doubt should keep a harmful product off
UNSURE_FROM = 0.7  # of the threshold


def threshold_of(name: str, thresholds: Mapping[str, float], override: float | None = None) -> float:
    """Return the score from which a class counts: a product's or the user's own, else the bundle's."""
    return override or thresholds.get(name, DEFAULT_THRESHOLD)


def score_level(threshold: float) -> int:
    """Return the lowest of a model's 256 scores that reaches a threshold."""
    return max(1, round(255 * threshold))


class Targets:
    """Each rule is a class's index, a threshold, and the number of the flag that it raises after FIRST_PRODUCT."""

    def __init__(self, class_count: int, rules: Iterable[tuple[int, float, int]], crop: int | None = None) -> None:
        self._flags = np.zeros((class_count, 256), np.int64)  # by class and score
        self.lowest: dict[int, float] = {}  # the threshold from which each class raises any flag
        for index, threshold, number in rules:
            self.lowest[index] = min(threshold, self.lowest.get(index, 1.0))
            self._flags[index, score_level(threshold) :] |= FIRST_PRODUCT << number
            self._flags[index, score_level(UNSURE_FROM * threshold) : score_level(threshold)] |= UNSURE
        if crop is not None:
            self._flags[crop, score_level(CROP_THRESHOLD) :] |= CROP

    def flags(self, scores: NDArray[np.uint8], seen: NDArray[np.bool_]) -> Flags:
        """Return the map's flags for scores of (..., classes). Unseen ground needs no product, but may be crop."""
        found = np.bitwise_or.reduce(self._flags[np.arange(len(self._flags)), scores], axis=-1)
        return np.where(seen, found | SEEN, found & CROP) | LOOKED

    def marks(self, placed: PlacedScores) -> Marks:
        return Marks(placed.rows, placed.columns, self.flags(placed.scores, placed.seen))


def product_targets(
    products: Sequence[Product], classes: Sequence[str], thresholds: Mapping[str, float], crop: str | None
) -> Targets:
    """Return targets with a flag for each product."""
    rules, crop_at = [], class_index(crop, classes) if crop else None
    for number, product in enumerate(products):
        where = f"products[{number}].classes"
        for index in class_indexes(product.classes, classes, f"{where}: the model"):
            if index == crop_at and not product.crop_safe:
                raise InputError(f"{where}: {classes[index]} is the crop, and the product is not crop_safe.")
            rules.append((index, threshold_of(classes[index], thresholds, product.threshold), number))
    return Targets(len(classes), rules, crop_at)
