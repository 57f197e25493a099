"""Finds the same ground in neighbouring pictures, even where their headings or heights are wrong."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from edge.ground.alignment.matching import match
from edge.ground.pose import Points
from edge.ground.projection import View
from spotwing.maps.survey.overlaps.thumbnails import COARSE, Thumbnail, patches

PATCH_PX, OVERLAP_PX, WHOLE_PX = 48, 64, 128  # sides of what is matched: a tie, an overlap, and a whole picture
MOST_TIES, FEWEST_TIES = 16, 4  # of a pair
AGREEING = 0.4  # of the patches that show anything
CORE = slice(PATCH_PX // 6, -PATCH_PX // 6)  # what the matcher's window leaves of a patch
FAINTEST = 1.0  # grey levels; a fainter patch shows only the marks of its compression
STRAY = 0.015  # of a picture's length: how far relief and tilt may move a tie from where the others put it
NEIGHBOURS, FARTHEST = 0.8, 2.5  # in pictures' lengths: of any two, and of two in a row whose height may be too low
LIKELY_TURNS = np.exp(1j * np.radians([0, -4, 4, 180, 176, 184]))
ALL_TURNS = np.r_[
    np.exp(1j * np.radians(np.arange(0, 360, 4))), np.outer([1, -1], 1.07 ** np.r_[-10:0, 1:11]).ravel()
]  # every heading at this scale, and half to twice the scale at this heading and its opposite

Spots = tuple[Points, Points]  # on the ground, by the tags of one picture and of the other


class Similarity(NamedTuple):
    """A turn, a scale and a shift, of places as complex numbers."""

    gain: complex
    shift: complex

    def __call__(self, places: Points) -> Points:
        return self.gain * places + self.shift

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.gain, -self.shift / self.gain)

    def after(self, other: "Similarity") -> "Similarity":
        return Similarity(self.gain * other.gain, self.gain * other.shift + self.shift)

    @staticmethod
    def fitted(sources: Points, targets: Points) -> "Similarity":
        offsets = sources - sources.mean()
        gain = np.vdot(offsets, targets) / max(np.vdot(offsets, offsets).real, 1e-12)
        return Similarity(complex(gain), complex(targets.mean() - gain * sources.mean()))


class Pair(NamedTuple):
    """The same spots, on the ground where each picture's own tags put them."""

    first: int
    second: int
    in_first: Points
    in_second: Points
    pixel_m: float  # of the thumbnails


def length_m(view: View) -> float:
    return view.pose.above_ground_m * max(view.lens.width_px, view.lens.height_px) / view.lens.focal_px


def neighbours(views: Sequence[View]) -> list[tuple[int, int]]:
    """Return about three pairs a picture, nearest first. Only positions choose them, since headings may be wrong."""
    places = [view.pose.place for view in views]
    pairs = {(at - 1, at): FARTHEST for at in range(1, len(views))}
    owners = {(place.real, place.imag): at for at, place in enumerate(places)}
    if len(owners) > 2:
        edges = shapely.delaunay_triangles(shapely.multipoints(list(owners)), only_edges=True)
        for one, other in shapely.get_coordinates(edges).reshape(-1, 2, 2).tolist():
            first, second = sorted((owners[tuple(one)], owners[tuple(other)]))
            pairs.setdefault((first, second), NEIGHBOURS)
    apart = {(a, b): abs(places[a] - places[b]) / max(length_m(views[a]), length_m(views[b])) for a, b in pairs}
    return sorted((pair for pair in pairs if apart[pair] <= pairs[pair]), key=apart.__getitem__)


def find_ties(
    pairs: Sequence[tuple[int, int]], thumbnail: Callable[[int], Thumbnail], believable: Callable[[Pair], bool]
) -> tuple[list[Pair], set[int]]:
    """Match where the tags say. Then search for the pictures that this left apart, for as long as that pays.

    Also return the pictures that are too bare to tie, but show nothing against their tags.
    """
    found, bare = [], set[int]()
    groups = {at: at for pair in pairs for at in pair}

    def group(at: int) -> int:
        while groups[at] != at:
            groups[at] = at = groups[groups[at]]
        return at

    for turns, patience in ((None, math.inf), (LIKELY_TURNS, 8 + len(groups) / 4), (ALL_TURNS, 2 + len(groups) / 25)):
        for first, second in pairs:
            if patience < 1 or (turns is not None and group(first) == group(second)):
                continue
            one, other = thumbnail(first), thumbnail(second)
            spots = _by_tags(one, other) if turns is None else _by_search(one, other, turns)
            if spots is not None and len(spots[0]) >= FEWEST_TIES:
                pair = Pair(first, second, *spots, abs(one.gain))
                if joined := believable(pair):
                    found.append(pair)
            elif joined := spots is not None and turns is None:
                bare |= {first, second}
            if joined:
                groups[group(first)] = group(second)
            patience += 1 if joined else -1
    return found, bare


def _by_tags(one: Thumbnail, other: Thumbnail) -> Spots | None:
    """Ground may repeat itself, so a match where the tags say counts before one that is farther off."""
    told = Similarity(one.gain / other.gain, (one.middle - other.middle) / other.gain)
    shared = _shared(one, other, told)
    if len(shared) < FEWEST_TIES:
        return None
    middle = shared.mean()
    guess, sure = _best(one, other, middle, complex(told(middle)), np.array([told.gain]), COARSE, OVERLAP_PX)
    if sure and abs(guess.shift - told.shift) < PATCH_PX / 2:
        return _spots(one, other, guess)
    return _spots(one, other, told) or (_spots(one, other, guess, FEWEST_TIES) if sure else None)


def _by_search(one: Thumbnail, other: Thumbnail, turns: Points) -> Spots | None:
    step = 1.5 * max(one.fine.size) / WHOLE_PX
    guess, sure = _best(one, other, 0j, 0j, turns * one.gain / other.gain, step, WHOLE_PX)
    return _spots(one, other, guess, FEWEST_TIES) if sure else None


def _best(
    one: Thumbnail, other: Thumbnail, here: complex, there: complex, gains: Points, step: float, side: int
) -> tuple[Similarity, bool]:
    theirs = patches(other, np.array([there]), step * gains, side, coarse=True)
    ours = np.broadcast_to(patches(one, np.array([here]), np.array([step + 0j]), side, coarse=True), theirs.shape)
    matches = match(ours, theirs)
    at = int(matches.confidence.argmax())
    shift = step * 1j * matches.shifts[at].conjugate()
    return Similarity(gains[at], there + gains[at] * (shift - here)), bool(matches.sure[at])


def _shared(one: Thumbnail, other: Thumbnail, onto: Similarity) -> Points:
    """Return a grid of the places on one thumbnail that both show, with room for most of a patch."""
    (across, down), (reach_x, reach_y) = (np.divide(each.fine.size, 2) - PATCH_PX / 3 for each in (one, other))
    places = (np.linspace(-across, across, 16) + 1j * np.linspace(-down, down, 12)[:, None]).ravel()
    return places[(np.abs(onto(places).real) <= reach_x) & (np.abs(onto(places).imag) <= reach_y)]


def _spots(one: Thumbnail, other: Thumbnail, guess: Similarity, fewest: int = 0, again: bool = True) -> Spots | None:
    """Return the spots that match and agree with each other, unless too much of what there is to see does not."""
    places = _spread(_shared(one, other, guess))
    if len(places) < FEWEST_TIES:
        return None
    ours = patches(one, places, np.array([1 + 0j]), PATCH_PX)
    theirs = patches(other, guess(places), np.array([guess.gain]), PATCH_PX)
    matches = match(ours, theirs)
    shown = np.array([each[:, CORE, CORE].std(axis=(1, 2)) > FAINTEST for each in (ours, theirs)])
    sure = matches.sure & shown.all(axis=0)
    here, there = places[sure], guess(places + 1j * matches.shifts.conjugate())[sure]
    while len(here) > 2:
        fit = Similarity.fitted(here, there)
        strays = np.abs(fit(here) - there)
        if strays.max() > STRAY * max(other.fine.size):
            here, there = np.delete(here, strays.argmax()), np.delete(there, strays.argmax())
        elif again and 0.03 < abs(fit.gain / guess.gain - 1) < 0.25:
            return _spots(one, other, fit, fewest, again=False)
        else:
            break
    if len(here) < max(fewest, AGREEING * shown.any(axis=0).sum()):
        return None
    return one.middle + one.gain * here, other.middle + other.gain * there


def _spread(places: Points) -> Points:
    """Pick places far from each other. Two whose patches mostly overlap would be one piece of evidence."""
    chosen: list[complex] = []
    away = np.full(len(places), np.inf)
    while len(chosen) < MOST_TIES and away.max(initial=0) >= PATCH_PX * 0.75:
        chosen.append(places[away.argmax()])
        away = np.minimum(away, np.abs(places - chosen[-1]))
    return np.array(chosen)
