"""A bundle adjustment over flat ground: each picture is moved, scaled, turned and tilted until its ties agree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.ground.pose import Floats, Points
from edge.ground.projection import View
from spotwing.maps.survey.overlaps.ties import Pair

# A picture's correction is four complex numbers: a shift in metres; the logarithm of a gain, which is scale +
# 1j * turn; the camera's tilt; and the ground's slope, which bends the picture alike but leaves its middle in place.
SHIFT, LOG_GAIN, TILT, SLOPE = range(4)
TERMS = 8  # as real numbers
ROUNDS = 8
BATCH = 1000  # pairs at a time, which bounds the memory
OUTLYING = 2.0  # standard deviations, from which a tie or a tag counts for less and less


class AdjustedView(View):
    def __init__(self, view: View, correction: Points) -> None:
        self._view, self._correction, self.lens = view, correction, view.lens
        pose, (shift, log_gain, *_) = view.pose, correction
        self.pose = pose._replace(
            north_m=pose.north_m + shift.real,
            east_m=pose.east_m + shift.imag,
            above_ground_m=pose.above_ground_m * np.exp(log_gain.real),
            yaw_rad=pose.yaw_rad + log_gain.imag,
        )

    def to_ground(self, columns: Floats, rows: Floats) -> Points:
        pose = self._view.pose
        slants = (self._view.to_ground(columns, rows) - pose.place) / pose.above_ground_m
        return self.pose.place + _offsets(slants, pose.above_ground_m, self._correction)

    def to_pixels(self, points: Points) -> tuple[Floats, Floats]:
        pose, (_, log_gain, tilt, slope) = self._view.pose, self._correction
        tilted = (points - self.pose.place) / (pose.above_ground_m * np.exp(log_gain))
        slants = tilted * (1 + _dot(tilt, tilt + slope)) / (1 + _dot(tilted, tilt + slope)) - tilt
        return self._view.to_pixels(pose.place + pose.above_ground_m * slants)


def _offsets(slants: Points, heights_m: Floats | float, corrections: Points) -> Points:
    """Return where rays meet the ground, from below the camera."""
    tilted = (slants + corrections[..., TILT]) / _depth(slants, corrections)
    return heights_m * np.exp(corrections[..., LOG_GAIN]) * tilted


def _depth(slants: Points, corrections: Points) -> Floats:
    return 1 - _dot(slants, corrections[..., TILT] + corrections[..., SLOPE])


def _dot(first: Points, second: Points) -> Floats:
    return first.real * second.real + first.imag * second.imag


class Ties(NamedTuple):
    """All pairs' ties in one list. A first axis of 2 is the tie's two pictures."""

    pictures: NDArray[np.intp]
    slants: Points  # of each ray: its offset on the ground over its height
    places: Points  # of the cameras
    heights_m: Floats
    pixels_m: Floats
    counts: NDArray[np.intp]  # of each pair

    @staticmethod
    def of(pairs: Sequence[Pair], views: Sequence[View]) -> "Ties":
        counts = np.array([len(pair.in_first) for pair in pairs])
        pictures = np.repeat([pair[:2] for pair in pairs], counts, axis=0).T
        poses = [[views[at].pose for at in pair[:2]] for pair in pairs]
        places = np.repeat([[pose.place for pose in two] for two in poses], counts, axis=0).T
        heights_m = np.repeat([[pose.above_ground_m for pose in two] for two in poses], counts, axis=0).T
        slants = (np.hstack([[pair.in_first, pair.in_second] for pair in pairs]) - places) / heights_m
        return Ties(pictures, slants, places, heights_m, np.repeat([pair.pixel_m for pair in pairs], counts), counts)

    def gaps(self, corrections: Points) -> Points:
        """Return how far apart each tie's two pictures put it."""
        own = corrections[self.pictures]
        first, second = self.places + own[..., SHIFT] + _offsets(self.slants, self.heights_m, own)
        return first - second


def adjust(pairs: Sequence[Pair], views: Sequence[View], expected: Points, sigmas: Floats) -> Points:
    """Return (pictures, 4) corrections that close the ties, and stay within (pictures, 8) `sigmas` of `expected`."""
    batches = [Ties.of(pairs[at : at + BATCH], views) for at in range(0, len(pairs), BATCH)]
    columns = (TERMS * np.array([pair[:2] for pair in pairs])[..., None] + np.arange(TERMS)).reshape(-1, 2 * TERMS)
    corrections = expected.copy()
    for done in range(ROUNDS):
        equations = (_normal_equations(ties, corrections, robust=done > 0) for ties in batches)
        blocks, pulls = map(np.concatenate, zip(*equations, strict=True))
        strain = (corrections - expected).view(float).ravel()
        stiffness = 1 / (sigmas.ravel() ** 2 + (strain / OUTLYING) ** 2)
        gradient = np.bincount(columns.ravel(), pulls.ravel(), len(strain)) + stiffness * strain
        step = _solve(blocks, columns, stiffness, -gradient)
        corrections += step.view(complex).reshape(expected.shape)
        if np.abs(step / sigmas.ravel()).max() < 0.02:
            break
    return corrections


def _normal_equations(ties: Ties, corrections: Points, robust: bool) -> tuple[Floats, Floats]:
    """Return each pair's block and its part of the gradient. Until `robust`, all ties are far off and count alike."""
    errors, jacobian = _linearised(ties, corrections)
    limit = max(OUTLYING, 2 * np.median(np.abs(errors))) if robust else np.inf
    weighted = jacobian.conjugate() / (1 + np.abs(errors / limit) ** 2)[:, None]
    starts = np.cumsum(ties.counts) - ties.counts
    blocks = [
        (ours.T @ own).real for ours, own in zip(*(np.split(x, starts[1:]) for x in (weighted, jacobian)), strict=True)
    ]
    return np.array(blocks), np.add.reduceat((weighted * errors[:, None]).real, starts)


def _linearised(ties: Ties, corrections: Points) -> tuple[Points, Points]:
    """Return each tie's gap in pixels, and (ties, 16): how it changes with the corrections of its two pictures.

    In metres, shrinking the whole survey would close every gap a little.
    """
    own, gaps = corrections[ties.pictures], ties.gaps(corrections)
    offsets = _offsets(ties.slants, ties.heights_m, own)
    gains, depth = ties.heights_m * np.exp(own[..., LOG_GAIN]), _depth(ties.slants, own)
    by_slope = [offsets * ties.slants.real / depth, offsets * ties.slants.imag / depth]
    by_tilt = [by_slope[0] + gains / depth, by_slope[1] + 1j * gains / depth]
    ones = np.ones_like(offsets)
    jacobian = np.stack([ones, 1j * ones, offsets, 1j * offsets, *by_tilt, *by_slope], axis=-1) * [[[1]], [[-1]]]
    jacobian[..., 2] -= gaps / 2
    pixels_m = ties.pixels_m * np.exp(own[..., LOG_GAIN].real.mean(axis=0))
    return gaps / pixels_m, np.hstack(jacobian) / pixels_m[:, None]


def _solve(blocks: Floats, columns: NDArray[np.intp], diagonal: Floats, target: Floats) -> Floats:
    """Solve the normal equations, which are a 16 by 16 block for each pair and a diagonal."""
    own = diagonal.reshape(-1, TERMS, 1) * np.eye(TERMS)
    np.add.at(own, columns[:, 0] // TERMS, blocks[:, :TERMS, :TERMS])
    np.add.at(own, columns[:, TERMS] // TERMS, blocks[:, TERMS:, TERMS:])
    inverses = np.linalg.inv(own)

    def times(vector: Floats) -> Floats:
        sums = np.bincount(columns.ravel(), (blocks @ vector[columns][..., None]).ravel(), len(vector))
        return sums + diagonal * vector

    return _conjugate_gradients(times, lambda vector: (inverses @ vector.reshape(-1, TERMS, 1)).ravel(), target)


def _conjugate_gradients(
    times: Callable[[Floats], Floats], eased: Callable[[Floats], Floats], target: Floats
) -> Floats:
    """SciPy has this, but is no part of the maps extra, and takes longer to import than a survey to adjust."""
    solution, left = np.zeros_like(target), target.copy()
    direction = eased(left)
    first = size = left @ direction
    for _ in range(400):
        if size <= 1e-8 * first:
            break
        image = times(direction)
        length = size / (direction @ image)
        solution += length * direction
        left -= length * image
        better = eased(left)
        direction, size = better + (left @ better) / size * direction, left @ better
    return solution
