"""Which plant to ask about next."""

from collections.abc import Collection

import numpy as np

from spotwing.teach.labeller.classifier import CROP, FIRST_WEED, NOISE, SOIL, Classifier, Rows

OPENING = 8  # questions that only spread over the field, before any is aimed at the boundary
DOUBT = 0.8
UNCLEAR = 0.01  # what a question is still worth if it is hard to answer


def next_question(
    classifier: Classifier, sample: Rows, answers: dict[int, int], skipped: Collection[int]
) -> int | None:
    """Return the segment whose answer would settle the most doubt about the rest, or None if all have been asked."""
    asked = np.array([*answers, *skipped], np.intp)
    open_rows = sample[~np.isin(sample, asked)]
    if not len(open_rows):
        return None
    known = classifier.kernel(asked, open_rows)
    gains = np.linalg.solve(classifier.kernel(asked, asked) + NOISE * np.eye(len(asked)), known).astype(np.float32)
    covariance = classifier.kernel(open_rows, open_rows) - known.T @ gains
    variance, doubt = np.maximum(np.diag(covariance), 1e-3), np.ones(len(open_rows), np.float32)
    labels = set(answers.values())
    if len(answers) >= OPENING and CROP in labels and max(labels) >= FIRST_WEED:
        told = [0 if label == SOIL else -1 if label == CROP else 1 for label in answers.values()] + [0] * len(skipped)
        doubt = np.exp(-((np.array(told, np.float32) @ gains) ** 2) / (DOUBT * variance))
    worth = (covariance**2 @ doubt) * doubt / (variance + NOISE)
    return int(open_rows[(worth * np.where(classifier.table.in_plain_view[open_rows], 1, UNCLEAR)).argmax()])
