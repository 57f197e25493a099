"""What a survey's overlaps say of its pictures: which to correct, which to leave out, and how well they are placed."""

import cmath
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from edge.ground.pose import Floats, Points
from edge.ground.projection import View
from edge.problems import listed
from spotwing.maps.survey.overlaps.adjustment import LOG_GAIN, SHIFT, TILT, AdjustedView, Ties, adjust
from spotwing.maps.survey.overlaps.thumbnails import Thumbnail
from spotwing.maps.survey.overlaps.ties import Pair, Similarity, find_ties, length_m, neighbours
from spotwing.maps.survey.shots import AIM_ERROR, Shot

FIX_SIGMAS = 2.5  # a fix's error bound, in standard deviations
HEIGHT_SIGMA, HEADING_SIGMA_RAD, SLOPE_SIGMA = 0.04, math.radians(3), 0.06
STEEPEST = 0.4  # of the tilt and slope that a correction may find
WRONG_HEIGHT, WRONG_HEADING_RAD = 0.12, math.radians(12)  # beyond these a tag is wrong, and not just rough
LOOSE = 10  # times the sigma, for a tag that is wrong or in doubt
NEARBY = 24  # pictures whose positions judge the heading and height of one
TORN = 0.03  # of a picture's length: a gap that is left at most of its ties
DRIFT = 0.1  # of the length of a chain of ties, from the tilts that it does not know yet
STILL = 0.02  # of a picture's length
CLOSE = 0.35  # of a picture's length: two that are no farther apart must match


class Fixed(NamedTuple):
    """What the user has said, and so may be contradicted but not changed."""

    height: bool = False
    heading: bool = False
    heading_source: bool = False  # which tag to believe: it may be refined, but not overruled


class Agreement(NamedTuple):
    views: dict[int, View]  # of the pictures that are kept
    skipped: list[str]
    notes: list[str]
    error_m: float  # the most that a weed may lie from its place


def reconcile(
    shots: Sequence[Shot], views: Sequence[View], thumbnail: Callable[[int], Thumbnail], fixed: Fixed
) -> Agreement:
    candidates = neighbours(views)
    pairs, bare = find_ties(candidates, thumbnail, lambda pair: _moved(pair, views))
    tied = {at for pair in pairs for at in pair[:2]}
    expected, faults = _contradictions(pairs, shots, views)
    corrections = expected
    if pairs:
        ties = Ties.of(pairs, views)
        corrections = adjust(pairs, views, expected, _sigmas(shots, expected))
        faults |= _torn(ties, corrections, shots, views)
    wrong = {at: log_gain for at in tied if (log_gain := _wrong_part(corrections[at, LOG_GAIN]))}
    faults |= {at: fault for at, part in wrong.items() if (fault := _against_option(shots[at], part, fixed))}
    faults = _unmatched(candidates, tied, bare, wrong.keys(), shots, views, thumbnail) | faults
    corrections[:, LOG_GAIN].real *= not fixed.height
    corrections[:, LOG_GAIN].imag *= not fixed.heading
    kept = {
        at: AdjustedView(view, corrections[at]) if at in tied else view
        for at, view in enumerate(views)
        if at not in faults
    }
    errors_m = {at: shots[at].error_m for at in kept}
    notes = _corrected({at: part for at, part in wrong.items() if at in kept}, shots)
    if moved := [shots[at].label for at in kept if abs(corrections[at, SHIFT]) > 2 * shots[at].error_m]:
        notes.append(f"Overlaps moved {listed(moved, None)} farther than the fix allows.")
    if pairs and (used := np.isin(ties.pictures, list(kept)).all(axis=0)).any():
        before_m, gaps_m = (np.abs(ties.gaps(each))[used] for each in (expected * 0, corrections))
        notes.append(
            f"{len(tied & kept.keys())} pictures were matched where they overlap. They lay {np.median(before_m):.2f} m "
            f"apart, and now lie {np.median(gaps_m):.2f} m apart."
        )
        left_m = np.percentile(gaps_m, 90)
        moved_m = 2 * np.median(np.abs(corrections[list(tied), SHIFT]))
        as_tagged_m = np.percentile(np.abs(ties.gaps(expected))[used], 90)
        for at in kept:
            # An error that all the fixes share leaves no trace in the overlaps, so the fix's own bound stays.
            aim_m = max(left_m, AIM_ERROR * kept[at].pose.above_ground_m / math.sqrt(len(tied)))
            measured_m = max(shots[at].fix_error_m, moved_m) + aim_m
            errors_m[at] = measured_m if at in tied else max(errors_m[at], as_tagged_m)
    if alone := [shots[at].label for at in kept if at not in tied] * (len(shots) > 1):
        notes.append(f"{len(alone)} pictures match no neighbour, and are placed by their tags alone: {listed(alone)}.")
    return Agreement(kept, [faults[at] for at in sorted(faults)], notes, float(max(errors_m.values(), default=0.0)))


def _moved(pair: Pair, views: Sequence[View]) -> bool:
    """What stays put in the picture while the camera moves on is a leg, dirt or a frozen frame, and not the ground."""
    here, there = (views[at].pose.place for at in pair[:2])
    seen_m = abs(Similarity.fitted(pair.in_second, pair.in_first)(np.array(there)) - here)
    still_m = STILL * length_m(views[pair.first])
    return bool(seen_m > still_m) or abs(there - here) < 4 * still_m


def _contradictions(
    pairs: Sequence[Pair], shots: Sequence[Shot], views: Sequence[View]
) -> tuple[Points, dict[int, str]]:
    """Return a first correction of each plainly wrong heading, height and fix, and the doubts that stay.

    Chained ties say where the nearby cameras stood as one picture sees them. Their fixes say where they really stood.
    Where those are too close together to tell, the other pictures' tags vote.
    """
    links: dict[int, list[tuple[int, Similarity]]] = defaultdict(list)
    for pair in pairs:
        onto_first = Similarity.fitted(pair.in_second, pair.in_first)
        links[pair.first].append((pair.second, onto_first))
        links[pair.second].append((pair.first, onto_first.inverse()))
    expected = np.zeros((len(views), 4), complex)
    doubts = {at: shot.doubt for at, shot in enumerate(shots) if shot.doubt}
    for start in links:
        chains, error_m = _chains(start, links), shots[start].error_m
        fixes = np.array([views[at].pose.place for at in chains])
        seen = np.array([chain(fix) for chain, fix in zip(chains.values(), fixes, strict=True)])
        strays = np.abs(Similarity.fitted(seen, fixes)(seen) - fixes)
        sound, stray_m = strays <= 3 * np.median(strays) + 1e-9, np.median(strays)
        fit = Similarity.fitted(seen[sound], fixes[sound])
        if not sound[0] and abs(shift := fit(seen)[0] - fixes[0]) > 2 * error_m + DRIFT * length_m(views[start]):
            expected[start, SHIFT] = shift
        sigma = max(error_m / FIX_SIGMAS, stray_m) / (np.linalg.norm(fixes[sound] - fixes[sound].mean()) + 1e-6)
        by_fixes = sigma < 0.3 and fit.gain and stray_m < 2 * error_m + DRIFT * np.abs(fixes - fixes[0]).max()
        if sigma < WRONG_HEADING_RAD / 2 or not all(shots[at].doubt for at in chains):
            doubts.pop(start, None)
        if by_fixes:
            expected[start, LOG_GAIN] = _wrong_part(cmath.log(fit.gain), 3 * sigma)
        elif (voted := _majority([1 / chain.gain for at, chain in chains.items() if not shots[at].doubt])) is not None:
            expected[start, LOG_GAIN] = _wrong_part(cmath.log(voted))
        elif start not in doubts:
            doubts[start] = f"{shots[start].name}: its heading or height contradicts the pictures that overlap it."
    return expected, doubts


def _chains(start: int, links: dict[int, list[tuple[int, Similarity]]]) -> dict[int, Similarity]:
    """Return how the ground of each nearby picture lies on that of the first."""
    chains, order = {start: Similarity(1, 0)}, [start]
    for at in order:
        for other, link in links[at]:
            if other not in chains and len(order) < NEARBY:
                chains[other] = chains[at].after(link)
                order.append(other)
    return chains


def _majority(gains: Sequence[complex]) -> complex | None:
    """Return a gain that more than half of them are close to."""
    votes = {gain: sum(abs(cmath.log(other / gain)) < 2 * WRONG_HEADING_RAD for other in gains) for gain in gains}
    return next((gain for gain, count in votes.items() if 2 * count > len(gains)), None)


def _wrong_part(log_gain: complex, doubt: float = 0.0) -> complex:
    scale, turn = log_gain.real, math.remainder(log_gain.imag, math.tau)
    return complex(scale * (abs(scale) > max(WRONG_HEIGHT, doubt)), turn * (abs(turn) > max(WRONG_HEADING_RAD, doubt)))


def _sigmas(shots: Sequence[Shot], expected: Points) -> Floats:
    rows = []
    for shot, (shift, wrong, *_) in zip(shots, expected, strict=True):
        height = HEIGHT_SIGMA * (LOOSE if wrong.real else 1)
        heading = HEADING_SIGMA_RAD * (LOOSE if wrong.imag or shot.doubt else 1)
        rows.append(
            [
                *[shot.fix_error_m / FIX_SIGMAS + abs(shift)] * 2,
                height,
                heading,
                *[shot.aim_error] * 2,
                *[SLOPE_SIGMA] * 2,
            ]
        )
    return np.array(rows)


def _torn(ties: Ties, corrections: Points, shots: Sequence[Shot], views: Sequence[View]) -> dict[int, str]:
    """Name the pictures that still disagree with most of their ties, or agree only when bent out of shape."""
    limits_m = TORN * np.array([length_m(view) for view in views]) * np.exp(corrections[:, LOG_GAIN].real)
    wide = np.abs(ties.gaps(corrections)) > limits_m[ties.pictures]
    votes = np.bincount(ties.pictures.ravel(), 2 * wide.ravel() - 1, len(views))
    return {
        at: f"{shots[at].name}: cannot be made to agree with the pictures that overlap it. Check its tags."
        for at in np.flatnonzero((votes > 0) | ~(np.abs(corrections[:, TILT:]).sum(axis=1) < STEEPEST)).tolist()
    }


def _against_option(shot: Shot, wrong: complex, fixed: Fixed) -> str | None:
    if wrong.imag and (fixed.heading or fixed.heading_source):
        given, found = (math.degrees(shot.pose.yaw_rad + turn) % 360 for turn in (0, wrong.imag))
        return (
            f"{shot.name}: --heading gives it {given:.0f}°, but its overlaps show {found:.0f}°. "
            "Leave the option out, or give --heading track."
        )
    if wrong.real and fixed.height:
        given, found = (shot.pose.above_ground_m * math.exp(scale) for scale in (0, wrong.real))
        return (
            f"{shot.name}: is said to be {given:.1f} m above the ground, but its overlaps show {found:.1f} m. "
            "Correct the height or the focal length that you gave."
        )
    return None


def _unmatched(
    candidates: Sequence[tuple[int, int]],
    tied: Collection[int],
    bare: Collection[int],
    wrong: Collection[int],
    shots: Sequence[Shot],
    views: Sequence[View],
    thumbnail: Callable[[int], Thumbnail],
) -> dict[int, str]:
    """Name the pictures without ties whose tags cannot be believed. Bare or blurred ground alone is no fault."""
    close: dict[int, list[int]] = defaultdict(list)
    faults = {}
    for at, other in (ends for pair in candidates for ends in (pair, pair[::-1]) if ends[0] not in tied):
        if other in wrong and abs(at - other) == 1:
            faults[at] = f"{shots[at].name}: matches no neighbour, and the picture beside it had wrong tags."
        elif other in tied and abs(views[at].pose.place - views[other].pose.place) < CLOSE * length_m(views[at]):
            close[at].append(other)
    for at, others in close.items() if len(tied) >= 0.8 * len(views) else ():
        if (
            at not in bare
            and len(others) > 1
            and thumbnail(at).contrast > 0.7 * min(thumbnail(other).contrast for other in others)
        ):
            faults[at] = f"{shots[at].name}: shows other ground than the pictures around it. Check its position."
    return faults


def _corrected(wrong: dict[int, complex], shots: Sequence[Shot]) -> list[str]:
    notes = []
    if turns := {at: abs(math.degrees(part.imag)) for at, part in sorted(wrong.items()) if part.imag}:
        names = listed((shots[at].label for at in turns), None)
        notes.append(f"Overlaps corrected the heading by about {np.median(list(turns.values())):.0f}° in {names}.")
    if scales := {at: math.exp(part.real) for at, part in sorted(wrong.items()) if part.real}:
        names = listed((shots[at].label for at in scales), None)
        notes.append(f"Overlaps corrected the height to about {np.median(list(scales.values())):.0%} in {names}.")
    return notes
