"""The paper's adjustable threshold between the classes."""

from dataclasses import replace

import numpy as np

from models.evaluation.confusion import mask_scores
from models.spn.network import Array
from models.spn.trained import TrainedHead

LEAST_GAIN = 0.002  # of mean IoU; a smaller one is noise


def balance_classes(head: TrainedHead, log_joint: Array, truth: Array) -> TrainedHead:
    """Move one class's prior at a time for as long as that raises the mean IoU of these superpixels."""
    identity = np.eye(len(log_joint), dtype=np.float32)

    def mean_iou(offsets: Array) -> float:
        chosen = (log_joint + offsets[:, None]).argmax(axis=0)
        return mask_scores((truth.T @ identity[chosen]).round().astype(np.int64))["mean_iou"]

    moves = [sign * size * one for size in (0.5, 1, 2, 4, 8) for sign in (1, -1) for one in identity]
    offsets = np.zeros(len(log_joint), np.float32)
    while mean_iou(best := max((offsets + move for move in moves), key=mean_iou)) > mean_iou(offsets) + LEAST_GAIN:
        offsets = best
    return replace(head, log_priors=head.log_priors + offsets)
