"""The path from patches to features, with its slopes. Forwards, it is the runtime's own code."""

from collections.abc import Sequence

import numpy as np

from edge.vision.spn.features import describe, sum_around
from edge.vision.spn.words import cut_patches
from models.spn.crops import VIEW_PX, Crop, CropSampler
from models.spn.dictionary import by_affine, chain
from models.spn.network import Array

VIEWS_A_BATCH = 5


class TunableWords:
    """Words are tuned in their whitened space, so that one learning rate suits all their values."""

    def __init__(self, views: CropSampler, words: Sequence[tuple[Array, Array]]) -> None:
        self.source, self.layout = views, views.layout
        self.whitenings = [white for white, _ in words]
        self.parameters = [code.astype(np.float32) for _, code in words]

    def dictionaries(self) -> list[Array]:
        return [chain(white, code) for white, code in zip(self.whitenings, self.parameters, strict=True)]

    def draw(self) -> tuple[Array, Array]:
        views = [self.source.draw(VIEW_PX) for _ in range(VIEWS_A_BATCH)]
        return self.forward(views), np.concatenate([view.truth for view in views])

    def forward(self, views: Sequence[Crop]) -> Array:
        """Return (superpixels, features), and remember what `backward` needs."""
        self.views, self.folded = views, self.dictionaries()
        features = np.concatenate([describe(view.segments, self.layout, self.folded) for view in views])
        self.features = features.reshape(len(features), -1)
        return self.features

    def backward(self, slopes: Array) -> list[Array]:
        """From a loss's slopes by `forward`'s result, return its slopes by `parameters`."""
        by_means = slopes / (4 * self.features * self.features * self.features)
        by_words = [np.zeros_like(dictionary) for dictionary in self.folded]
        ends = np.cumsum([view.segments.sizes.size for view in self.views])
        for view, part in zip(self.views, np.split(by_means, ends[:-1]), strict=True):
            self._add_slopes(view, part, by_words)
        return [np.vstack([white.T @ by, by[-1]]) for white, by in zip(self.whitenings, by_words, strict=True)]

    def _add_slopes(self, view: Crop, by_means: Array, by_words: list[Array]) -> None:
        segments, rings = view.segments, (0, *self.layout.context_steps)
        by_means = by_means.reshape(*segments.sizes.shape[:2], len(rings), -1)
        by_sums = np.zeros((segments.sizes.size + 1, by_means.shape[-1]), np.float32)
        for ring, steps in enumerate(rings):
            sizes: Array = sum_around(segments.sizes, steps).clip(1)
            spread = sum_around(np.divide(by_means[:, :, ring], sizes), steps)
            by_sums[:-1] += spread.reshape(len(by_sums) - 1, -1)
        by_levels = np.split(by_sums, len(self.folded), axis=1)
        for level, side in enumerate(self.layout.patch_sides):
            patches = cut_patches(segments.levels[level], side, *segments.voters.shape)
            by_codes = by_levels[level].take(segments.voters.reshape(-1), axis=0)
            by_codes *= patches @ self.folded[level][:-1] > -self.folded[level][-1]
            by_words[level] += by_affine(patches, by_codes)
