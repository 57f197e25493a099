"""How far one patch of ground has moved between two pictures, by phase correlation."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.ground.pose import Floats, Points

SMOOTHING = 0.18  # cycles a pixel: finer detail is mostly noise, and without it the peak is a Gaussian
CHANCE = 13.5  # over a patch's side: the confidence that about one pair of unrelated patches in a thousand reaches
CROSS = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]])[..., None]  # a peak and its four neighbours


class Matches(NamedTuple):
    shifts: Points  # rows + 1j * columns by which the content lies further on in the second patch
    confidence: Floats  # 1 for the same content, and 0 for a blank patch
    sure: NDArray[np.bool_]  # more than chance


def match(first: NDArray[Any], second: NDArray[Any]) -> Matches:
    """Match grey patches of (count, side, side), at one scale and heading, shifted by up to a third of a side."""
    count, side, _ = first.shape
    window, weights = _window_and_weights(side)
    both = np.concatenate([first, second], dtype=np.float32)
    spectra = np.fft.rfft2((both - both.mean(axis=(1, 2), keepdims=True)) * window)
    cross = spectra[count:] * spectra[:count].conj()
    surfaces = np.fft.irfft2(cross * (weights / (np.abs(cross) + 1e-6)), (side, side))
    each, (rows, columns) = np.arange(count), np.divmod(surfaces.reshape(count, -1).argmax(axis=1), side)
    around = surfaces[each, (rows + CROSS[0]) % side, (columns + CROSS[1]) % side]
    logs = np.log(np.maximum(around, 1e-3))
    before, after = logs[1::2], logs[2::2]
    offsets = (after - before) / np.maximum(4 * logs[0] - 2 * before - 2 * after, 1e-6)
    down, across = (np.array([rows, columns]) + side // 2) % side - side // 2 + offsets
    return Matches(down + 1j * across, around[0].astype(float), around[0] > CHANCE / side)


@functools.lru_cache(maxsize=4)
def _window_and_weights(side: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    taper = np.sin(np.pi * (np.arange(side) + 0.5) / side)
    squared = np.fft.fftfreq(side)[:, None] ** 2 + np.fft.rfftfreq(side) ** 2
    weights = np.exp(-squared / (2 * SMOOTHING**2)) * (squared > 0)
    weights /= np.fft.irfft2(weights, (side, side))[0, 0]
    return np.outer(taper, taper).astype(np.float32), weights.astype(np.float32)
