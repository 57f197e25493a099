"""Discriminative tuning: words, projection, leaves and weights all descend the conditional likelihood."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge.vision.spn.classifier import softmax
from models.spn.network import Array
from models.spn.tunable_features import TunableFeatures
from models.spn.tunable_networks import TunableNetworks
from models.spn.views import View

DECAY = 0.05
# A little of the plain likelihood keeps each network on its class's rows, so that its samples mean something.
GENERATIVE = 0.02
STRANGERS = 0.5  # the weight of a cell of the last class, which is easy and plentiful


def tune(
    features: TunableFeatures,
    networks: TunableNetworks,
    log_priors: Array,
    lessons: Iterable[tuple[float, Sequence[View]]],
) -> None:
    """Take one step of AdamW for each learning rate and batch of views, changing the first three in place."""
    parameters = [*features.parameters, *networks.parameters, log_priors]
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    for step, (rate, views) in enumerate(lessons, 1):
        slopes = loss_slopes(features, networks, log_priors, views)
        for parameter in features.parameters:
            parameter[:-1] *= 1 - rate * DECAY
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope + 1e-20 - square)
            parameter -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)


def loss_slopes(
    features: TunableFeatures, networks: TunableNetworks, log_priors: Array, views: Sequence[View]
) -> list[Array]:
    """Return the slopes of the cross-entropy per labelled cell: by the features', the networks' and the priors."""
    truth = np.concatenate([view.truth for view in views])
    truth[:, -1] *= STRANGERS
    truth /= max(truth.sum(), 1)
    variables = features.forward(views)
    posteriors, _ = softmax((networks.forward(variables) + log_priors).T)
    by_logs = posteriors.T * truth.sum(axis=1, keepdims=True) - truth
    by_variables, by_networks = networks.backward(by_logs)
    if GENERATIVE:
        _, fitting = networks.backward(-GENERATIVE / variables.shape[1] * truth)
        by_networks = [first + second for first, second in zip(by_networks, fitting, strict=True)]
    return [*features.backward(by_variables), *by_networks, by_logs.sum(axis=0)]
