"""A Gaussian process over segments. It learns from the answers how far each cue can be trusted in this field."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spotwing.teach.labeller.features import APPEARANCE, Matrix, SegmentTable

Rows = NDArray[np.intp]  # of the segment table

SOIL, CROP, FIRST_WEED = 0, 1, 2
NOISE, BIAS = 0.1, 0.3
APPEARANCE_FALLOFF, CUE_FALLOFF = 0.8, 0.4
CUE_WEIGHTS = (0.02, 0.1, 0.4)  # beside appearance's 1; every mix of them is tried on the answers
MOST_WEIGHED = 100  # answers
SAMPLE, ANCHORS = 700, 300
SMALL_PLANT_POWER = 0.35  # 0 samples by area, and 1 by plant
NEARBY_CELLS = 2.0


def sample_rows(table: SegmentTable, seed: int) -> Rows:
    """Return segments that stand for the field, in random order. Small plants get more than their share by area."""
    weights = table.pixels / np.bincount(table.plants, table.pixels)[table.plants] ** SMALL_PLANT_POWER
    weights *= table.peaks
    return np.random.default_rng(seed).choice(len(weights), min(SAMPLE, len(weights)), False, weights / weights.sum())


class Classifier:
    """Three questions are learnt apart: whether it is a plant, whether that is a weed, and which weed."""

    def __init__(self, table: SegmentTable, sample: Rows, answers: dict[int, int]) -> None:
        """`answers` gives the class of some rows."""
        self.table, self._answers = table, answers
        self._rows, self._labels = (np.array(list(part), np.intp) for part in (answers, answers.values()))
        self._grown = self._labels != SOIL
        self._weedy = np.where(self._labels >= FIRST_WEED, 1.0, -1.0)
        self._weights = self._weigh_cues(self._rows[self._grown], self._weedy[self._grown])
        self._basis = np.concatenate([self._rows, sample[:ANCHORS]])
        self._gram = self.kernel(self._basis, self._basis)

    def kernel(self, rows: Rows, others: Rows) -> Matrix:
        total = np.full((len(rows), len(others)), BIAS, np.float32)
        for name, weight in zip(self.table.cues, self._weights.tolist(), strict=True):
            total += weight * self._likeness(name, rows, others)
        return total

    def classify(self, rows: Rows) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """Return each segment's class, and by how much it is more like a weed than the crop, from about -1 to 1."""
        scores = self.kernel(rows, self._basis) @ self._coefficients
        scores[:, 0] += self._plant_prior(rows)
        # An answer counts for more on its own plant, so that a click mends the mistake that it points at.
        table = self.table
        near, answered = np.nonzero(table.plants[rows][:, None] == table.plants[self._rows])
        apart = np.linalg.norm(table.places[rows[near]] - table.places[self._rows[answered]], axis=1) / NEARBY_CELLS
        np.add.at(scores, near, 2 * np.exp(-(apart[:, None] ** 2) / 2) * self._targets[answered])
        labels = np.where(scores[:, 1] > 0, FIRST_WEED + scores[:, 2:].argmax(axis=1), CROP) * (scores[:, 0] > 0)
        own = rows[near] == self._rows[answered]
        labels[near[own]], scores[near[own], 1] = self._labels[answered[own]], self._weedy[answered[own]]
        return labels.astype(np.uint8), scores[:, 1]

    def left_out(self) -> dict[int, float]:
        """Return for each answered plant how far the other answers agree that it is crop or weed; under 0 is not."""
        chosen = np.flatnonzero(self._grown)
        inverse, told = self._inverse(chosen), self._weedy[chosen]
        agreement = 1 - told * (inverse @ told) / np.diag(inverse)
        return dict(zip(self._rows[chosen].tolist(), agreement.tolist(), strict=True))

    @cached_property
    def _targets(self) -> NDArray[np.float64]:
        """For each answer: plant or not, weed or crop, then each weed or not; 0 where it does not say."""
        weeds = np.arange(FIRST_WEED, self._labels.max(initial=FIRST_WEED) + 1)
        kinds = (2.0 * (self._labels[:, None] == weeds) - 1) * (self._weedy > 0)[:, None]
        return np.column_stack([2.0 * self._grown - 1, self._weedy * self._grown, kinds])

    @cached_property
    def _coefficients(self) -> NDArray[np.float64]:
        targets, count = self._targets, len(self._rows)
        coefficients = np.zeros((len(self._basis), targets.shape[1]))
        every, grown, weeds = np.arange(count), np.flatnonzero(self._grown), np.flatnonzero(self._weedy > 0)
        coefficients[every, 0] = self._inverse(every) @ (targets[:, 0] - self._plant_prior(self._rows))
        coefficients[weeds, 2:] = self._inverse(weeds) @ targets[weeds, 2:]
        coefficients[grown, 1] = self._inverse(grown) @ targets[grown, 1]
        # Self-training: unanswered plants vote weakly for their own guess, which draws the boundary into the gaps.
        anchors = np.arange(count, len(self._basis))
        both = np.concatenate([grown, anchors])
        inverse = self._inverse(both, np.where(both < count, NOISE, 1.0))
        for _ in range(2):
            guesses = np.tanh(3 * self._gram[anchors] @ coefficients[:, 1])
            coefficients[both, 1] = inverse @ np.concatenate([targets[grown, 1], guesses])
        return coefficients

    def _inverse(self, chosen: Rows, noise: float | NDArray[np.float64] = NOISE) -> NDArray[np.floating]:
        return np.linalg.inv(self._gram[np.ix_(chosen, chosen)] + noise * np.eye(len(chosen)))

    def _plant_prior(self, rows: Rows) -> NDArray[np.float64]:
        return np.clip(4 * (self.table.peaks[rows] - 0.55), -1.0, 1.0)

    def _likeness(self, name: str, rows: Rows, others: Rows) -> Matrix:
        one, other = self.table.cues[name][rows], self.table.cues[name][others]
        closeness = 2 * one @ other.T
        closeness -= (one**2).sum(axis=1)[:, None]
        closeness -= (other**2).sum(axis=1)
        closeness *= APPEARANCE_FALLOFF if name == APPEARANCE else CUE_FALLOFF
        return np.exp(closeness, out=closeness)

    def _weigh_cues(self, rows: Rows, told: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the mean of all mixes of the cues, each by how well it explains the answers."""
        names, rows, told = list(self.table.cues), rows[-MOST_WEIGHED:], told[-MOST_WEIGHED:]
        mixes = np.array(list(itertools.product(*((1.0,) if name == APPEARANCE else CUE_WEIGHTS for name in names))))
        if len(set(told)) < 2:
            return mixes.mean(axis=0)
        grams = np.tensordot(mixes, [self._likeness(name, rows, rows) for name in names], 1)
        grams += BIAS + NOISE * np.eye(len(rows))
        misfit = np.linalg.solve(grams, np.tile(told[:, None], (len(mixes), 1, 1)))[..., 0] @ told
        evidence = -(len(rows) * np.log(misfit) + np.linalg.slogdet(grams)[1]) / 2
        shares = np.exp((evidence - evidence.max()) / 2)  # tempered, since a few answers are easily overfitted
        return shares @ mixes / shares.sum()
