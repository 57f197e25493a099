"""The adjustable thresholds: between the classes, and between familiar ground and the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.vision.spn.classifier import MOST_LOG_ODDS, familiarity
from models.evaluation.confusion import mask_scores
from models.spn.network import Array
from models.spn.trained import TrainedSpn
from models.spn.views import View

UNFAMILIAR_SHARE = 0.002  # of validation ground, for each of the two tests
LEAST_GAIN = 0.002  # of mean IoU; a smaller one is noise


def balance_classes(spn: TrainedSpn, views: Sequence[View]) -> TrainedSpn:
    """Move one class's prior at a time for as long as that raises the mean IoU of these views."""
    log_joint = spn.log_joint(np.concatenate([spn.variables(view.segments) for view in views]))[:-1]
    truth = np.concatenate([view.truth for view in views])[:, :-1]
    identity = np.eye(len(log_joint), dtype=np.float32)

    def mean_iou(offsets: Array) -> float:
        chosen = (log_joint + offsets[:, None]).argmax(axis=0)
        return mask_scores((truth.T @ identity[chosen]).round().astype(np.int64))["mean_iou"]

    moves = [sign * size * one for size in (0.5, 1, 2, 4, 8) for sign in (1, -1) for one in identity]
    offsets = np.zeros(len(log_joint), np.float32)
    while mean_iou(best := max((offsets + move for move in moves), key=mean_iou)) > mean_iou(offsets) + LEAST_GAIN:
        offsets = best
    return replace(spn, log_priors=np.append(spn.log_priors[:-1] + offsets, spn.log_priors[-1]))


def bound_familiarity(spn: TrainedSpn, views: Sequence[View]) -> TrainedSpn:
    """Set the least familiarity so that nearly all of these views' ground passes. No stranger has a say."""
    found = []
    for view in views:
        sizes = view.segments.sizes
        measures = familiarity(spn.log_joint(spn.variables(view.segments)), sizes, spn.layout)
        found.append(measures[:, sizes.reshape(-1) > 0])
    odds, density = np.quantile(np.concatenate(found, axis=1), UNFAMILIAR_SHARE, axis=1).tolist()
    # Where all validation ground is beyond doubt, the quantile is the ceiling itself and would leave no slack.
    return replace(spn, least_familiarity=(min(odds, 0.9 * MOST_LOG_ODDS), density))
