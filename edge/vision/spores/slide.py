"""The empty slide behind the spores, and how far each pixel stands out from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from edge.vision.model import Picture

SAMPLES_ACROSS = 48
FAINTEST_LEVELS = 6.0  # of 255; below this lie JPEG blocks and uneven light


@dataclass(frozen=True, slots=True)
class Slide:
    """Each channel's brightness as a quadratic surface, since a microscope's light falls off towards the rim."""

    terms: NDArray[np.float32]  # (3 powers of y, 3 powers of x, 3 channels), over a picture spanning -1 to 1
    grain_levels: float  # how far the empty slide itself typically lies from that surface

    @property
    def faintest_levels(self) -> float:
        return FAINTEST_LEVELS + 1.5 * self.grain_levels

    def contrast(self, rgb: Picture, y: NDArray[np.floating], x: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return the distance from the slide in grey levels, for pixels in rows `y` and columns `x`."""
        by_row = np.tensordot(_powers(y), self.terms, 1)
        gap = rgb - _powers(x) @ by_row
        # Smoothed after the distance is taken, so that a clear spore's light and dark ridges do not cancel.
        return ndimage.gaussian_filter(np.sqrt(np.einsum("yxc,yxc->yx", gap, gap) / 3), 1.0)


def across(pixels: int) -> NDArray[np.float32]:
    """Return the pixels' centres along one side, from -1 to 1."""
    return ((2 * np.arange(pixels) + 1) / pixels - 1).astype(np.float32)


def fit_slide(rgb: Picture) -> Slide:
    """Fit the slide of a whole micrograph, or of a cut-out so tight that only its corners are slide."""
    height, width = rgb.shape[:2]
    rows, columns = (np.linspace(0, side - 1, SAMPLES_ACROSS).astype(int) for side in (height, width))
    colours = rgb[np.ix_(rows, columns)].reshape(-1, 3).astype(np.float64)
    y, x = across(height)[rows], across(width)[columns]
    basis = np.kron(_powers(y), _powers(x))
    corners = np.add.outer(y**2, x**2).ravel() > 1.35
    degree = np.add.outer(np.arange(3), np.arange(3)).ravel()

    curved, curved_gap = _fit_surface(colours, basis, np.ones_like(corners))
    # With only the corners to go by, a curved surface would bend to fit the spore between them.
    flat, flat_gap = _fit_surface(colours, basis * (degree <= 1), corners)
    roomy = np.median(curved_gap[corners]) <= 1.5 * np.median(flat_gap[corners]) + 1
    hollow = np.median(colours.mean(axis=1)) < np.median(colours[corners].mean(axis=1)) - FAINTEST_LEVELS
    # A lamp is never dimmest in the middle, nor is the slide rougher there than in the corners.
    if roomy and not hollow and np.median(curved_gap) <= 2 * np.median(flat_gap[corners]) + 1:
        return Slide(curved, float(np.median(curved_gap)))
    return Slide(flat, float(np.median(flat_gap[corners])))


def _fit_surface(
    colours: NDArray[np.float64], basis: NDArray[np.floating], among: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], NDArray[np.floating]]:
    """Fit the nearer half or more of the samples `among`; return the terms and every sample's distance."""
    gap = _levels(colours - np.median(colours[among], axis=0))
    for reach in (1, 1, 1, 2, 2):
        empty = among & (gap <= reach * np.median(gap[among]) + 1)
        terms = np.linalg.lstsq(basis[empty], colours[empty], rcond=1e-6)[0]
        gap = _levels(colours - basis @ terms)
    return terms.reshape(3, 3, 3).astype(np.float32), gap


def _powers(positions: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.vander(positions, 3, increasing=True).astype(np.float32)


def _levels(gap: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.sqrt((gap**2).mean(axis=1))
