"""Projections and networks together, with the slopes of their conditional likelihood."""

from collections.abc import Sequence

import numpy as np

from edge.vision.spn.head import softmax
from models.spn.dictionary import apply, by_affine, chain
from models.spn.network import Array, Leaf, Product
from models.spn.trained import TrainedHead
from models.spn.tuning.networks import TunableNetworks

CENTRING_RATE = 0.05  # features drift as the words are tuned
# A little of the plain likelihood keeps each network on its own class's rows, so that its density means something.
GENERATIVE = 0.02


class TunableHead:
    """Starts from random projections and fully factorised networks."""

    def __init__(self, features: Array, truth: Array, widths: Sequence[int], rng: np.random.Generator) -> None:
        self.centre, self.scale = features.mean(axis=0), 1 / (features.std(axis=0) + np.float32(0.05))
        self.layers = [
            rng.normal(0, inputs**-0.5, (inputs + 1, outputs)).astype(np.float32)
            for inputs, outputs in zip((features.shape[1], *widths), widths, strict=False)
        ]
        self.log_priors = np.log((truth.sum(axis=0) + 1) / (truth.sum() + 1)).astype(np.float32)
        roots = [
            Product(tuple(Leaf((index,), np.zeros(1), 2 * np.eye(1)) for index in range(widths[-1])))
            for _ in self.log_priors
        ]
        self.networks = TunableNetworks(roots, widths[-1])

    @property
    def parameters(self) -> list[Array]:
        return [*self.layers, *self.networks.parameters, self.log_priors]

    def project(self, features: Array) -> list[Array]:
        """Return each layer's input, and then the networks' variables."""
        stages = [(features - self.centre) * self.scale]
        for layer in self.layers[:-1]:
            stages.append(np.maximum(apply(stages[-1], layer), 0))
        return [*stages, apply(stages[-1], self.layers[-1])]

    def slopes(self, features: Array, truth: Array) -> tuple[Array, list[Array]]:
        """Return the slopes of the cross-entropy per labelled cell, by the features and by `parameters`."""
        self.centre += CENTRING_RATE * (features.mean(axis=0) - self.centre)
        *stages, variables = self.project(features)
        truth = truth / max(truth.sum(), 1)
        posteriors, _ = softmax((self.networks.forward(variables) + self.log_priors).T)
        by_logs = posteriors.T * truth.sum(axis=1, keepdims=True) - truth
        slopes, telling = self.networks.backward(by_logs)
        # This part stops at the networks: the projection could satisfy it by shrinking every row to a point.
        _, fitting = self.networks.backward(-GENERATIVE / variables.shape[1] * truth)
        by_layers: list[Array] = []
        for inputs, layer in zip(stages[::-1], self.layers[::-1], strict=True):
            by_layers.insert(0, by_affine(inputs, slopes))
            slopes = slopes @ layer[:-1].T * (self.scale if layer is self.layers[0] else inputs > 0)
        return slopes, [*by_layers, *map(np.add, telling, fitting), by_logs.sum(axis=0)]

    def finished(self) -> TrainedHead:
        standardise = np.vstack([np.diag(self.scale), -self.centre * self.scale])
        projections = [chain(standardise, self.layers[0]), *self.layers[1:]]
        return TrainedHead(projections, self.networks.finished(), self.log_priors)
