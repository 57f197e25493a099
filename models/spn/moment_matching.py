"""Bayesian moment matching for the weights of a sum with two children."""

import math

import numpy as np

from edge.vision.kernel import kernel
from models.spn.network import Array


def match_moments(alphas: Array, log_likelihoods: Array) -> Array:
    """Return the Dirichlet with the first and second moments of the exact posterior after one batch.

    alphas (2,) is the prior; log_likelihoods (2, rows) is each child's for each row.
    """
    shares = np.zeros(log_likelihoods.shape[1] + 1)
    _exact_posterior(alphas[0], alphas[1], log_likelihoods, shares)
    total = alphas.sum() + len(shares) - 1
    means = (alphas[0] + np.arange(len(shares))) / total
    mean = shares @ means
    variance = shares @ (means * (1 - means) / (total + 1) + (means - mean) ** 2)
    return np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1)


@kernel
def _exact_posterior(first: float, second: float, log_likelihoods: Array, shares: Array) -> None:
    """The posterior is a mixture: shares[k], of Dirichlet(first + k, second + rows - k). shares starts as zeros."""
    shares[0] = 1
    for row in range(log_likelihoods.shape[1]):
        top = max(log_likelihoods[0, row], log_likelihoods[1, row])
        by_first, by_second = math.exp(log_likelihoods[0, row] - top), math.exp(log_likelihoods[1, row] - top)
        total = 0.0
        for k in range(row, -1, -1):
            moved, kept = shares[k] * by_first * (first + k), shares[k] * by_second * (second + row - k)
            shares[k + 1] += moved
            shares[k] = kept
            total += moved + kept
        for k in range(row + 2):
            shares[k] /= total
