"""The guard: two networks that tell this field from negatives, and how sure it must be for ground to count as seen."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge.vision.spn.classifier import MOST_LOG_ODDS, familiarity
from edge.vision.spn.features import Layout, describe
from models.spn.crops import VIEW_PX, Crop, CropSampler, Frame
from models.spn.frames import Frames
from models.spn.negatives import make_negatives
from models.spn.network import Array, TrainedHead
from models.spn.tuning import FixedRows, tune
from models.training.loop import Schedule

WIDTHS = 32, 8
MOST_NEGATIVES = 1000
VIEWS_A_NEGATIVE = 3
ROWS_A_VIEW = 24  # neighbours share most of their context
SOFT_SHARE = 0.4  # or the guard takes any soft picture for a close-up
UNFAMILIAR_SHARE = 0.002  # of validation ground


def train_guard(frames: Frames, layout: Layout, dictionaries: list[Array], rng: np.random.Generator) -> TrainedHead:
    def rows_of(pictures: Sequence[Frame], classes: int, count: int) -> Array:
        views, rows = CropSampler(pictures, classes, layout, rng), []
        for _ in range(count):
            segments = views.draw(VIEW_PX, SOFT_SHARE).segments
            lit = np.flatnonzero(segments.sizes)
            rows.append(describe(segments, layout, dictionaries)[rng.permutation(lit)[:ROWS_A_VIEW], -1])
        return np.concatenate(rows)

    classes, count = len(frames.classes), min(100 + 4 * len(frames.train), MOST_NEGATIVES)
    made = make_negatives(CropSampler(frames.train, classes, layout, rng), count)
    negatives = [*((rgb, np.zeros(rgb.shape[:2], np.uint8)) for rgb in made), *frames.others]
    views = VIEWS_A_NEGATIVE * count
    rows = FixedRows([rows_of(frames.train, classes, views), rows_of(negatives, 1, views)])
    return tune(rows, WIDTHS, Schedule(5 * count), rng)


def least_familiarity(
    guard: TrainedHead, layout: Layout, dictionaries: list[Array], views: Iterable[Crop]
) -> tuple[float, float]:
    """Return the bounds that nearly all of these views' ground passes. No negative has a say in them."""
    found = []
    for view in views:
        log_joint, sizes = guard.log_joint(describe(view.segments, layout, dictionaries)[:, -1]), view.segments.sizes
        found.append(familiarity(log_joint, sizes, layout)[:, sizes.reshape(-1) > 0])
    (odds, density), (_, usual) = np.quantile(np.hstack(found), (UNFAMILIAR_SHARE, 0.5), axis=1).tolist()
    # Where all validation ground is beyond doubt, the quantile is the ceiling itself and would leave no slack.
    # The density only has to catch what no negative resembles, so it gets half as much room again.
    return min(odds, 0.7 * MOST_LOG_ODDS), density - (usual - density) / 2
