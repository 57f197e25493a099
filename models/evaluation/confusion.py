"""Scores from a confusion matrix, whose rows are true classes.

A matrix has one column more than it has rows: what was not seen or unknown, which counts as missed.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Counts = NDArray[np.int64]
CHUNK = 2**18  # bounds the memory where every pixel differs from the last


def confusion(truth: ArrayLike, predicted: ArrayLike, classes: int) -> Counts:
    """Count pairs of class indexes. A truth of `classes` or more is unlabelled, and such a prediction is not seen."""
    return count_pairs(truth, predicted, (classes + 1, classes + 1))[:classes]


def count_pairs(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Counts:
    """Count how often each row goes with each column. Indexes beyond the last count as the last."""
    rows, columns, counts = np.ravel(rows), np.ravel(columns), np.zeros(shape[0] * shape[1])
    for at in range(0, len(rows), CHUNK):
        down, across = rows[at : at + CHUNK], columns[at : at + CHUNK]
        # Masks are long runs of one value, so each run is counted at once.
        ends = np.flatnonzero(np.append((down[1:] != down[:-1]) | (across[1:] != across[:-1]), True))
        places = np.ravel_multi_index((down[ends], across[ends]), shape, mode="clip")
        counts += np.bincount(places, np.diff(ends, prepend=-1), len(counts))
    return counts.astype(np.int64).reshape(shape)


def scores_by_class(counts: Counts) -> dict[str, NDArray[np.float64]]:
    """Return each class's IoU, precision, recall and F1; NaN for a class that is neither true nor predicted."""
    right, true, predicted = np.diagonal(counts), counts.sum(axis=1), counts.sum(axis=0)[: len(counts)]
    with np.errstate(invalid="ignore"):
        return {
            "iou": right / (true + predicted - right),
            "precision": np.where(true > 0, right / np.maximum(predicted, 1), right / predicted),
            "recall": right / true,
            "f1": 2 * right / (true + predicted),
        }


def mask_scores(counts: Counts) -> dict[str, float]:
    """Return the four usual measures of a segmentation."""
    by_class, shares = scores_by_class(counts), counts.sum(axis=1) / max(counts.sum(), 1)
    return {
        "pixel_accuracy": float(np.trace(counts) / max(counts.sum(), 1)),
        "mean_accuracy": _mean(by_class["recall"]),
        "mean_iou": _mean(by_class["iou"]),
        "weighted_iou": float(np.nansum(shares * by_class["iou"])),
    }


def class_scores(counts: Counts) -> dict[str, float]:
    """Return the accuracy, and the means over classes of precision, recall and F1."""
    by_class = scores_by_class(counts)
    return {
        "accuracy": float(np.trace(counts) / max(counts.sum(), 1)),
        "precision": _mean(by_class["precision"]),
        "recall": _mean(by_class["recall"]),
        "macro_f1": _mean(by_class["f1"]),
    }


def _mean(values: NDArray[np.float64]) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else 0.0
