"""Li and others' sigmoid network, trained by back-propagation with momentum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]

HIDDEN = 10
RATE = 0.1
MOMENTUM = 0.9
GOAL_ERROR = 0.01
MOST_STEPS = 200_000


@dataclass(frozen=True, slots=True)
class Network:
    offset: Floats  # (features,): inputs are (features - offset) / spread
    spread: Floats
    hidden: Floats  # (features + 1, HIDDEN); the last row is the bias
    output: Floats  # (HIDDEN + 1, classes + 1)

    def outputs(self, features: NDArray[np.floating]) -> Floats:
        return _layer(_layer((features - self.offset) / self.spread, self.hidden), self.output)

    def cosines(self, features: NDArray[np.floating]) -> Floats:
        """Return (spores, classes): how closely the outputs point along each class's code."""
        outputs = self.outputs(features)
        codes = target_codes(outputs.shape[1] - 1)
        return outputs @ codes.T / np.outer(np.linalg.norm(outputs, axis=1), np.linalg.norm(codes, axis=1))


def target_codes(classes: int) -> Floats:
    """The paper's codes: one output more than there are classes, and the first class on the last output."""
    return 0.1 + 0.8 * np.eye(classes + 1)[:0:-1]


def train_paper(features: NDArray[np.floating], labels: NDArray[np.integer], classes: int, seed: int) -> Network:
    """Scale each feature to (0, 1), then learn from one spore at a time until the error is small."""
    random = np.random.default_rng(seed)
    span = np.ptp(features, axis=0).astype(np.float64)
    network = _untrained(features.min(axis=0), np.where(span > 0, span, 1), classes, 0.5, random)
    inputs, targets = (features - network.offset) / network.spread, target_codes(classes)[labels]
    moves = [np.zeros_like(network.hidden), np.zeros_like(network.output)]
    for _ in range(max(1, MOST_STEPS // len(labels))):
        for spore in random.permutation(len(labels)):
            _step(network, moves, inputs[spore, None], targets[spore, None], RATE, 0.0)
        if 0.5 * ((network.outputs(features) - targets) ** 2).sum(axis=1).mean() <= GOAL_ERROR:
            break
    return network


def train_steady(features: NDArray[np.floating], labels: NDArray[np.integer], classes: int, seed: int) -> Network:
    """Learn from all spores at once with weight decay, which keeps many features from overfitting a few spores."""
    # A feature that hardly varies in training must not be magnified until its noise decides the class.
    spread = np.hypot(features.std(axis=0, dtype=np.float64), 0.01 + 0.03 * np.abs(features.mean(axis=0)))
    random = np.random.default_rng(seed)
    network = _untrained(features.mean(axis=0), spread, classes, 0.1, random)
    inputs, targets = (features - network.offset) / network.spread, target_codes(classes)[labels]
    moves = [np.zeros_like(network.hidden), np.zeros_like(network.output)]
    for _ in range(600):
        _step(network, moves, inputs, targets, 1.0, 0.02 / len(labels))
    return network


def _untrained(offset: Floats, spread: Floats, classes: int, reach: float, random: np.random.Generator) -> Network:
    shapes = (len(offset) + 1, HIDDEN), (HIDDEN + 1, classes + 1)
    return Network(offset.astype(np.float64), spread, *(random.uniform(-reach, reach, shape) for shape in shapes))


def _layer(inputs: Floats, weights: Floats) -> Floats:
    return expit(inputs @ weights[:-1] + weights[-1])


def _step(network: Network, moves: list[Floats], inputs: Floats, targets: Floats, rate: float, decay: float) -> None:
    """Move the weights once down the gradient of half the squared error. `moves` carries the momentum."""
    hidden = _layer(inputs, network.hidden)
    outputs = _layer(hidden, network.output)
    output_blame = (outputs - targets) * outputs * (1 - outputs) / len(inputs)
    hidden_blame = output_blame @ network.output[:-1].T * hidden * (1 - hidden)
    layers = (network.hidden, inputs, hidden_blame), (network.output, hidden, output_blame)
    for move, (weights, below, blame) in zip(moves, layers, strict=True):
        move *= MOMENTUM
        move[:-1] -= rate * (below.T @ blame + decay * weights[:-1])
        move[-1] -= rate * blame.sum(axis=0)
        weights += move
