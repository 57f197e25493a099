"""A dictionary of patches: standardise, reduce, whiten, then K-means."""

import numpy as np

from models.spn.network import Array

KMEANS_ROUNDS = 15


def whitening(rows: Array, dimensions: int, softening: float) -> Array:
    """Return an affine map (inputs + 1, dimensions): standardise, keep the leading principal axes, scale them to one.

    `softening` is added to each axis's variance, so that noise is not blown up.
    """
    mean, spread = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64) + 1e-4
    standard = (rows - mean) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    leading = axes[:, ::-1][:, :dimensions] / np.sqrt(np.maximum(variances[::-1][:dimensions], 0) + softening)
    matrix = leading / spread[:, None]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float32)


def apply(rows: Array, affine: Array) -> Array:
    return rows @ affine[:-1] + affine[-1]


def chain(first: Array, second: Array) -> Array:
    """Return the one affine map that does `first`, then `second`."""
    both = first @ second[:-1]
    both[-1] += second[-1]
    return both


def kmeans(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` centres by Lloyd's algorithm. A centre that loses all its rows stays where it is."""
    centres = rows[rng.choice(len(rows), count, replace=len(rows) < count)]
    for _ in range(KMEANS_ROUNDS):
        members = np.eye(count, dtype=rows.dtype)[apply(rows, triangle_code(centres)).argmax(axis=1)]
        sizes = members.sum(axis=0)[:, None]
        centres = np.where(sizes > 0, members.T @ rows / np.maximum(sizes, 1), centres)
    return centres


def triangle_code(centres: Array) -> Array:
    """Return the affine map to how much nearer a row is to each centre than to the average one, in squared distance.

    Cut off at zero, this is the triangle encoding of Coates, Lee and Ng (2011), on squared distances.
    """
    nearness = np.vstack([2 * centres.T, -(centres * centres).sum(axis=1)])
    return nearness - nearness.mean(axis=1, keepdims=True)


def learn_words(patches: Array, words: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the affine maps from a patch to its whitened form, and from that to codes of about unit size."""
    white = whitening(patches, min(patches.shape[1], 48), softening=0.05)
    whitened = apply(patches, white)
    code = triangle_code(kmeans(whitened, words, rng))
    return white, code / (apply(whitened, code).std() + np.float32(1e-6))
