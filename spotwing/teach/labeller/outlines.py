"""Which pixels are plant: the pretrained network's answer, sharpened by the colours that plants have in this field."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special
from sklearn.linear_model import LogisticRegression

from edge.vision.model import Picture
from edge.vision.segmentation.sparse import SparseModel

BLURS_PX = (0.8, 2.0)
SAMPLED_PIXELS = 10_000  # of each picture
PLANT = 0.6  # the network's score from which a pixel teaches the colour model a plant
LEAST_IOU = 0.5  # between the two; below it, colour does not tell this field's plants from its soil
EITHER = 0.9  # a pixel is a plant if the two scores add up to this


class Outliner:
    def __init__(self, network: SparseModel, gsd_mm: float | None, pictures: Iterable[Picture]) -> None:
        """The colours are learnt from what the network finds in `pictures`."""
        self._network, self._gsd_mm = network, gsd_mm if gsd_mm and network.works_at(gsd_mm) else None
        self._colours: LogisticRegression | None = None
        colours, grown = map(np.concatenate, zip(*map(self._sample, pictures), strict=True))
        if 0 < grown.mean() < 1:
            fitted = LogisticRegression(C=100, solver="newton-cholesky").fit(colours, grown)
            found = fitted.predict(colours)
            self._colours = fitted if (found & grown).sum() >= LEAST_IOU * (found | grown).sum() else None

    def __call__(self, rgb: Picture) -> NDArray[np.uint8]:
        """Return how surely each pixel is a plant, from 0 to 255."""
        scores = self._network_scores(rgb)
        if self._colours is not None:
            planes, weights = _colour_planes(rgb), self._colours.coef_.astype(np.float32).reshape(len(BLURS_PX), -1)
            blurred = (ndimage.gaussian_filter(planes @ each, px) for each, px in zip(weights, BLURS_PX, strict=True))
            scores = (scores + special.expit(sum(blurred) + float(self._colours.intercept_[0]))) / (2 * EITHER)
        return (255 * scores.clip(0, 1)).astype(np.uint8)

    def _network_scores(self, rgb: Picture) -> NDArray[np.float32]:
        return 1 - self._network.shares(rgb, self._gsd_mm)[0] / np.float32(255)

    def _sample(self, rgb: Picture) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        step, planes = max(1, round((rgb[..., 0].size / SAMPLED_PIXELS) ** 0.5)), _colour_planes(rgb)
        colours = np.dstack([ndimage.gaussian_filter(planes, (px, px, 0))[::step, ::step] for px in BLURS_PX])
        grown = self._network_scores(rgb)[::step, ::step].ravel() > PLANT
        return colours.reshape(len(grown), -1).astype(np.float64), grown


def _colour_planes(rgb: Picture) -> NDArray[np.float32]:
    """Return the logarithms of green over red, green over blue, and green. Shade barely moves the first two."""
    red, green, blue = np.log(rgb + np.float32(12)).transpose(2, 0, 1)
    return np.dstack([green - red, green - blue, green])
