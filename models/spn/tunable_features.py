"""The path from patches to a network's variables, with its slopes. Forwards, it is the runtime's own code."""

from collections.abc import Sequence

import numpy as np

from edge.vision.spn.features import Layout, describe, sum_around
from edge.vision.spn.words import cut_patches
from models.spn.dictionary import apply, chain
from models.spn.network import Array
from models.spn.views import View

CENTRING_RATE = 0.05


class TunableFeatures:
    """Words are tuned in their whitened space and features are standardised, so that one learning rate suits all."""

    def __init__(
        self,
        layout: Layout,
        words: Sequence[tuple[Array, Array]],
        widths: Sequence[int],
        views: Sequence[View],
        rng: np.random.Generator,
    ) -> None:
        self.layout = layout
        self.whitenings = [white for white, _ in words]
        self.codes = [code.astype(np.float32) for _, code in words]
        features = self._describe(views, self.dictionaries())
        self.centre, self.scale = features.mean(axis=0), 1 / (features.std(axis=0) + np.float32(0.05))
        self.layers = [
            rng.normal(0, inputs**-0.5, (inputs + 1, outputs)).astype(np.float32)
            for inputs, outputs in zip((features.shape[1], *widths), widths, strict=False)
        ]

    @property
    def parameters(self) -> list[Array]:
        return [*self.codes, *self.layers]

    def dictionaries(self) -> list[Array]:
        return [chain(white, code) for white, code in zip(self.whitenings, self.codes, strict=True)]

    def projections(self) -> list[Array]:
        """Return the affine maps from features to variables; all but the last are cut off at zero."""
        standardise = np.vstack([np.diag(self.scale), -self.centre * self.scale])
        return [chain(standardise, self.layers[0]), *(layer.copy() for layer in self.layers[1:])]

    def forward(self, views: Sequence[View]) -> Array:
        """Return (superpixels, variables), and remember what `backward` needs."""
        self.views, self.folded = views, self.dictionaries()
        self.features = self._describe(views, self.folded)
        self.centre += CENTRING_RATE * (self.features.mean(axis=0) - self.centre)
        self.inputs = [(self.features - self.centre) * self.scale]
        for layer in self.layers[:-1]:
            self.inputs.append(np.maximum(apply(self.inputs[-1], layer), 0))
        return apply(self.inputs[-1], self.layers[-1])

    def backward(self, slopes: Array) -> list[Array]:
        """From a loss's slopes by `forward`'s result, return its slopes by `parameters`."""
        by_layers: list[Array] = []
        for inputs, layer in zip(self.inputs[::-1], self.layers[::-1], strict=True):
            by_layers.insert(0, _by_affine(inputs, slopes))
            slopes = slopes @ layer[:-1].T * (self.scale if layer is self.layers[0] else inputs > 0)
        by_means = slopes / (4 * self.features * self.features * self.features)
        by_words = [np.zeros_like(dictionary) for dictionary in self.folded]
        ends = np.cumsum([view.segments.sizes.size for view in self.views])
        for view, part in zip(self.views, np.split(by_means, ends[:-1]), strict=True):
            self._add_word_slopes(view, part, by_words)
        by_codes = [np.vstack([white.T @ by, by[-1]]) for white, by in zip(self.whitenings, by_words, strict=True)]
        return [*by_codes, *by_layers]

    def _describe(self, views: Sequence[View], dictionaries: Sequence[Array]) -> Array:
        features = np.concatenate([describe(view.segments, self.layout, dictionaries) for view in views])
        return features.reshape(len(features), -1)

    def _add_word_slopes(self, view: View, by_means: Array, by_words: list[Array]) -> None:
        segments, rings = view.segments, (0, *self.layout.context_steps)
        by_means = by_means.reshape(*segments.sizes.shape[:2], len(rings), -1)
        by_sums = np.zeros((segments.sizes.size + 1, by_means.shape[-1]), np.float32)
        for ring, steps in enumerate(rings):
            spread = sum_around(by_means[:, :, ring] / np.maximum(sum_around(segments.sizes, steps), 1), steps)
            by_sums[:-1] += spread.reshape(len(by_sums) - 1, -1)
        by_levels = np.split(by_sums, len(self.folded), axis=1)
        for level, side in enumerate(self.layout.patch_sides):
            patches = cut_patches(segments.levels[level], side, *segments.voters.shape)
            by_codes = by_levels[level].take(segments.voters.reshape(-1), axis=0)
            by_codes *= patches @ self.folded[level][:-1] > -self.folded[level][-1]
            by_words[level] += _by_affine(patches, by_codes)


def _by_affine(inputs: Array, slopes: Array) -> Array:
    return np.vstack([inputs.T @ slopes, np.ones(len(slopes), np.float32) @ slopes])
