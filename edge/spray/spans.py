"""Stretches of time in which a valve should be open, as plain interval arithmetic."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]


class Course(NamedTuple):
    """What lies before one valve."""

    runs: Sequence[Span] = ()  # to be sprayed
    free: Sequence[Span] = ()  # fit to be wetted, weeds or not
    bars: Sequence[tuple[float, float, int]] = ()  # what is not, with the code of the cause
    # Where ground begins that no frame has reached. A run may count on the next frame, but no window may pass this.
    frontier_s: float = math.inf

    def earlier(self, by_s: float) -> "Course":
        if not self.free:
            return self
        runs, free = ([(start - by_s, end - by_s) for start, end in spans] for spans in self[:2])
        return Course(
            runs, free, [(start - by_s, end - by_s, code) for start, end, code in self.bars], self.frontier_s - by_s
        )

    def barred_by(self, time_s: float) -> int:
        """Return the code of what bars the ground at this time, or 0. A gap too short for a pulse takes the nearest."""
        if not self.bars or self.free_until(time_s) > time_s:
            return 0
        return min(self.bars, key=lambda bar: max(bar[0] - time_s, time_s - bar[1], 0.0))[2]

    def free_until(self, time_s: float) -> float:
        """Return when the ground stops being fit, or minus infinity if it is not fit at this time."""
        return next((end for start, end in self.free if start <= time_s < end), -math.inf)


def spans_where(flags: NDArray[np.bool_], first_s: float, step_s: float) -> list[list[Span]]:
    """Return each column's stretches of True in (times, columns); a sample stands for one step around its time."""
    count, width = flags.shape
    padded = np.zeros((width, count + 2), np.bool_)
    padded[:, 1:-1] = flags.T
    columns, changes = np.nonzero(padded[:, 1:] != padded[:, :-1])
    edges = (first_s + (changes - 0.5) * step_s).tolist()
    spans: list[list[Span]] = [[] for _ in range(width)]
    for column, start, end in zip(columns[::2].tolist(), edges[::2], edges[1::2], strict=True):
        spans[column].append((start, end))
    return spans


def widened(spans: Iterable[Span], margin_s: float, shortest_s: float = 0.0) -> Iterator[Span]:
    for start, end in spans:
        extra = max(margin_s, (shortest_s - (end - start)) / 2)
        yield start - extra, end + extra


def joined(spans: Iterable[Span], gap_s: float = 0.0) -> list[Span]:
    """Merge spans that overlap or lie less than `gap_s` apart."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap_s:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def course_of(
    wanted: Sequence[Span], barred: Iterable[Span], shortest_s: float, frontier_s: float = math.inf
) -> Course:
    """Cut the barred spans out of the wanted ones. A piece grows to `shortest_s` if there is room, or is dropped.

    One that begins near the frontier begins earlier, so that it is a whole pulse even if the next frame comes late.
    """
    edges = [-math.inf, *(edge for span in joined(barred) for edge in span), math.inf]
    free = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end - start >= shortest_s]
    runs = []
    for free_from, free_to in free:
        for start, end in wanted:
            start, end = max(start, free_from), min(end, free_to)
            if start < end:
                start = min(start, max(min(free_to, frontier_s) - shortest_s, free_from))
                runs.append((start, max(end, start + shortest_s)))
    return Course(runs, free, frontier_s=frontier_s)
