"""What is left of a plan, by the record of treated ground.

The record holds only what was sprayed. Ground counts as flown if it lies between two strokes that follow each other
as closely, in time and place, as on an unbroken flight. All else is flown again, and is not dosed twice.
"""

import itertools
from collections import defaultdict

import numpy as np
import shapely

from edge.ground.pose import Floats, Points
from edge.spray.dose import Strokes
from edge.spray.spans import Span, joined
from spotwing.planning.passes import Pass
from spotwing.planning.pattern import Pattern

ALIGNED = 0.95  # the cosine between a stroke and its pass
LONG_GAP_M, LONG_GAPS = 50.0, 8  # a gap of more than this, and than so many usual ones, may have been a hold
SHORTEST_M = 1.0


def unflown(passes: list[Pass], strokes: Strokes, times_s: Floats, pattern: Pattern) -> list[list[Pass]]:
    """Return the parts of each pass that are still to be flown."""
    order = np.argsort(times_s, kind="stable")
    flown: dict[int, list[Span]] = defaultdict(list)
    steps = _place(passes, strokes[order], times_s[order], pattern)
    gaps_m = [abs(after[1] - before[2]) for before, after in itertools.pairwise(steps) if after[0] == before[0]]
    longest_m = max(LONG_GAP_M, LONG_GAPS * float(np.mean([gap_m for gap_m in gaps_m if gap_m > 1.0] or [0.0])))
    for before, (index, from_m, to_m, time_s) in zip([None, *steps], steps, strict=False):
        flown[index].append((min(from_m, to_m), max(from_m, to_m)))
        if before is None:
            continue
        last, last_from_m, last_to_m, last_s = before
        if last == index:
            between, path_s = [(index, last_to_m, from_m)], abs(from_m - last_to_m) / pattern.speed_m_s
        else:
            exit_m = passes[last].length_m * (last_to_m > last_from_m)
            entry_m = passes[index].length_m * (to_m < from_m)
            between = [(last, last_to_m, exit_m), (index, entry_m, from_m)]
            path = [passes[at].first + passes[at].heading * m for at, *ends_m in between for m in ends_m]
            path_s = pattern.seconds(path)
        if time_s - last_s <= 1.5 * path_s + pattern.stop_s:
            for at, start_m, end_m in between:
                if abs(end_m - start_m) <= longest_m:
                    flown[at].append((min(start_m, end_m), max(start_m, end_m)))
    return [_rest(each, flown[index]) if index in flown else [each] for index, each in enumerate(passes)]


def _place(
    passes: list[Pass], strokes: Strokes, times_s: Floats, pattern: Pattern
) -> list[tuple[int, float, float, float]]:
    """Return the strokes that one pass alone can have made: that pass, from and to where along it, and when."""
    ends: Points = np.array([each[:2] for each in passes]).reshape(-1, 2)
    middles = (strokes["start"] + strokes["end"]) / 2
    tree = shapely.STRtree(shapely.linestrings(ends.imag, ends.real))
    own, index = tree.query(shapely.points(middles.imag, middles.real), "dwithin", 1.1 * pattern.half_m)
    headings = (ends[index, 1] - ends[index, 0]) / np.abs(ends[index, 1] - ends[index, 0])
    start, end = ((strokes[name][own] - ends[index, 0]) / headings for name in ("start", "end"))
    aligned = np.flatnonzero(np.abs((end - start).real) > ALIGNED * np.abs(end - start))
    alone = aligned[np.bincount(own[aligned], minlength=len(strokes))[own[aligned]] == 1]
    return list(zip(*(each[alone].tolist() for each in (index, start.real, end.real, times_s[own])), strict=True))


def _rest(whole: Pass, flown: list[Span]) -> list[Pass]:
    cuts_m = np.clip([0.0, *np.ravel(joined(flown)), whole.length_m], 0.0, whole.length_m).reshape(-1, 2).tolist()
    return [whole.part(from_m, to_m) for from_m, to_m in cuts_m if to_m - from_m > SHORTEST_M]
