"""What a look put on the ground, as runs of cells. Logging these spares maps and reports from placing it again."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from edge.ground.grid import Indices
from edge.ground.placement import PlacedScores
from edge.spray.targets import score_level

# Cells from `column` eastwards. `score` is the highest along a weed's run.
RUN = np.dtype([("row", "<i4"), ("column", "<i4"), ("length", "<u2"), ("kind", "u1"), ("score", "u1")])
NOT_SEEN_RUN, SEEN_RUN, FIRST_CLASS_RUN = 0, 1, 2  # a weed's kind is FIRST_CLASS_RUN plus its index in the model

Runs = NDArray[np.void]


def packed_cells(placed: Iterable[PlacedScores], thresholds: Mapping[int, float]) -> bytes:
    """Return a look's cells as RUN rows."""
    return b"".join(runs.tobytes() for patch in placed for runs in _runs_of(patch, thresholds))


def _runs_of(placed: PlacedScores, thresholds: Mapping[int, float]) -> Iterator[Runs]:
    rows, columns, scores, seen = placed
    yield runs_along(rows, columns, seen)
    for index, threshold in thresholds.items():
        if (found := np.flatnonzero(seen & (scores[:, index] >= score_level(threshold)))).size:
            kinds = np.full(found.size, FIRST_CLASS_RUN + index)
            yield runs_along(rows[found], columns[found], kinds, scores[found, index])


def runs_along(
    rows: Indices, columns: Indices, kinds: NDArray[np.generic], scores: NDArray[np.uint8] | None = None
) -> Runs:
    """Join cells that come row after row, from west to east."""
    begins = np.ones(len(rows), np.bool_)
    begins[1:] = (columns[1:] != columns[:-1] + 1) | (rows[1:] != rows[:-1]) | (kinds[1:] != kinds[:-1])
    firsts = np.flatnonzero(begins)
    runs = np.zeros(len(firsts), RUN)
    runs["row"], runs["column"], runs["kind"] = rows[firsts], columns[firsts], kinds[firsts]
    runs["length"] = np.diff(firsts, append=len(rows))
    if scores is not None:
        runs["score"] = np.maximum.reduceat(scores, firsts)
    return runs
