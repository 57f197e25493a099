"""The guard: two networks that tell this field from strangers, and how sure it must be for ground to count as seen."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge.vision.spn.classifier import MOST_LOG_ODDS, familiarity
from edge.vision.spn.features import Layout, describe
from models.spn.crops import VIEW_PX, Crop, CropSampler, Frame
from models.spn.frames import Frames
from models.spn.negatives import make_strangers
from models.spn.network import Array
from models.spn.trained import TrainedHead
from models.spn.tuning.descent import TuningSchedule, tune

WIDTHS = 32, 8
MOST_NEGATIVES = 1000
VIEWS_A_NEGATIVE = 3
ROWS_A_VIEW = 24  # neighbours share most of their context
SOFT_SHARE = 0.4  # or the guard takes any soft picture for a close-up
BATCH_ROWS = 512
UNFAMILIAR_SHARE = 0.002  # of validation ground


class FixedRows:
    """Fixed features, for `tune`."""

    def __init__(self, groups: Sequence[Array], rng: np.random.Generator) -> None:
        self.parameters: list[Array] = []
        self.features, self.rng = np.concatenate(groups), rng
        self.truth = np.eye(len(groups), dtype=np.float32).repeat([len(group) for group in groups], axis=0)

    def draw(self) -> tuple[Array, Array]:
        chosen = self.rng.integers(len(self.features), size=BATCH_ROWS)
        return self.features[chosen], self.truth[chosen]

    def backward(self, slopes: Array) -> list[Array]:
        return []


def train_guard(frames: Frames, layout: Layout, dictionaries: list[Array], rng: np.random.Generator) -> TrainedHead:
    def rows_of(pictures: Sequence[Frame], classes: int, count: int) -> Array:
        views, rows = CropSampler(pictures, classes, layout, rng), []
        for _ in range(count):
            segments = views.draw(VIEW_PX, SOFT_SHARE).segments
            lit = np.flatnonzero(segments.sizes)
            rows.append(describe(segments, layout, dictionaries)[rng.permutation(lit)[:ROWS_A_VIEW], -1])
        return np.concatenate(rows)

    classes, count = len(frames.classes), min(100 + 4 * len(frames.train), MOST_NEGATIVES)
    made = make_strangers(CropSampler(frames.train, classes, layout, rng), count)
    negatives = [*((rgb, np.zeros(rgb.shape[:2], np.uint8)) for rgb in made), *frames.others]
    views = VIEWS_A_NEGATIVE * count
    rows = FixedRows([rows_of(frames.train, classes, views), rows_of(negatives, 1, views)], rng)
    return tune(rows, WIDTHS, TuningSchedule("Learning what is not this field", 5 * count), rng)


def least_familiarity(
    guard: TrainedHead, layout: Layout, dictionaries: list[Array], views: Iterable[Crop]
) -> tuple[float, float]:
    """Return the bounds that nearly all of these views' ground passes. No stranger has a say in them."""
    found = []
    for view in views:
        log_joint, sizes = guard.log_joint(describe(view.segments, layout, dictionaries)[:, -1]), view.segments.sizes
        found.append(familiarity(log_joint, sizes, layout)[:, sizes.reshape(-1) > 0])
    (odds, density), (_, usual) = np.quantile(np.hstack(found), (UNFAMILIAR_SHARE, 0.5), axis=1).tolist()
    # Where all validation ground is beyond doubt, the quantile is the ceiling itself and would leave no slack.
    # The density only has to catch what no stranger resembles, so it gets half as much room again.
    return min(odds, 0.7 * MOST_LOG_ODDS), density - (usual - density) / 2
