"""Discriminative tuning: words, projections, leaves and weights all descend the conditional likelihood."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from models.spn.network import Array
from models.spn.structure import Growth, learn_networks
from models.spn.trained import TrainedHead
from models.spn.tuning.head import TunableHead
from models.spn.tuning.networks import TunableNetworks
from models.training.progress import progress

LEARNING_RATE = 0.007
WARM_UP_STEPS = 50
DECAY = 0.2
FACTORISED_SHARE = 0.3  # of the steps come before structure learning, so that it sees meaningful variables
SAMPLE_BATCHES = 40  # for the features' scale and for structure learning


class Examples(Protocol):
    """Where batches come from, with any parameters of its own that the features depend on."""

    parameters: list[Array]

    def draw(self) -> tuple[Array, Array]:
        """Return features (rows, width) and truth (rows, answers)."""

    def backward(self, slopes: Array) -> list[Array]:
        """From the slopes by the last batch's features, return those by `parameters`."""


@dataclass(frozen=True, slots=True)
class TuningSchedule:
    label: str
    steps: int
    minutes: float | None = None  # ends the run sooner, and so makes it depend on the machine

    def rates(self, start: float, stop: float) -> Iterator[float]:
        """Yield the learning rates of the part of the run between these two shares of it."""
        share, started_s = stop - start, time.monotonic()
        steps = max(1, round(share * self.steps))
        for step in progress(range(steps), self.label):
            spent = (time.monotonic() - started_s) / (60 * share * self.minutes) if self.minutes else 0
            if spent >= 1:
                return
            done = start + share * max(step / steps, spent)
            yield LEARNING_RATE * min(1, (step + 1) / WARM_UP_STEPS) * (1 - done)


def tune(examples: Examples, widths: Sequence[int], schedule: TuningSchedule, rng: np.random.Generator) -> TrainedHead:
    """Tune factorised networks, learn a structure on the variables that they led to, and tune that."""
    head = TunableHead(*_sample(examples), widths, rng)
    _descend(examples, head, schedule.rates(0, FACTORISED_SHARE))
    features, truth = _sample(examples)
    head.networks = TunableNetworks(learn_networks(head.project(features)[-1], truth, Growth(), rng), widths[-1])
    _descend(examples, head, schedule.rates(FACTORISED_SHARE, 1))
    return head.finished()


def _sample(examples: Examples) -> tuple[Array, Array]:
    features, truth = zip(*(examples.draw() for _ in range(SAMPLE_BATCHES)), strict=True)
    return np.concatenate(features), np.concatenate(truth)


def _descend(examples: Examples, head: TunableHead, rates: Iterator[float]) -> None:
    """Take a step of AdamW at each rate."""
    parameters = [*examples.parameters, *head.parameters]
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    for step, rate in enumerate(rates, 1):
        by_features, by_head = head.slopes(*examples.draw())
        slopes = [*examples.backward(by_features), *by_head]
        for affine in (*examples.parameters, *head.layers):
            affine[:-1] *= 1 - rate * DECAY
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope + 1e-20 - square)
            parameter -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
