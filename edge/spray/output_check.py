"""Compares what the outputs were told with what the autopilot reports of them."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

from edge.spray.spans import Span

VERDICT_S = 0.25  # after a pulse, by when all its reports have come
KEEP_S = 2.0
EARLY_S, LATE_S = 0.03, 0.08  # how far a real edge may lie before or after its time: clocks, the link and timers
SLACK_S = 0.008  # by which a real pulse may be shorter
PIECE_S = 0.15  # a long opening is judged in pieces
SHUT_FOR_S = 0.12  # of openings in a row that did not happen: three short pulses, since one may be lost on the link
RETRY_S = 1.0
MOST_TRIES = 3

Report = tuple[float, int]  # a time, and a bit for each open output


class _Output:
    def __init__(self, number: int, stale_s: float) -> None:
        self.number, self.stale_s = number, stale_s
        self.offered: deque[Span] = deque()  # every window that was sent, since a later close may have been lost
        self.due: deque[Span] = deque()  # pieces in which it was to be open, not yet judged
        self.piece: Span | None = None
        self.shut_s, self.tries = 0.0, 0


class OutputCheck:
    """An output that disobeys holds all valves for a second. One that keeps failing to open holds them until `reset`.

    `stale_s` is, for each output, how old its state may already be when it is reported.
    """

    def __init__(self, numbers: Sequence[int], stale_s: Sequence[float]) -> None:
        self._outputs = [_Output(*pair) for pair in zip(numbers, stale_s, strict=True)]
        self._reports: deque[Report] = deque()
        self._problem, self._until_s = "", -math.inf

    def problem(self, now_s: float) -> str:
        return self._problem if now_s < self._until_s else ""

    def reset(self) -> None:
        if self._until_s == math.inf:
            self._until_s = -math.inf
            for output in self._outputs:
                output.tries = 0

    def commanded(self, now_s: float, windows: Sequence[Span | None]) -> None:
        for output, window in zip(self._outputs, windows, strict=True):
            if output.piece is not None:  # it ran until now, or until its window closed
                start_s, close_s = output.piece
                goes_on = window is not None and window[0] <= now_s <= close_s
                if not goes_on or now_s - start_s >= PIECE_S:
                    output.due.append((start_s, min(close_s, now_s)))
                    output.piece = (now_s, close_s) if goes_on else None
            if window is None:
                continue
            if window[0] <= now_s:
                output.piece = (output.piece or window)[0], window[1]
            last = output.offered.pop() if output.offered and window[0] <= output.offered[-1][1] else window
            output.offered.append((min(last[0], window[0]), max(last[1], window[1])))
            if output.offered[0][1] < now_s - KEEP_S:
                output.offered.popleft()

    def hear(self, now_s: float, reports: Iterable[Report]) -> None:
        for time_s, bits in reports:
            self._reports.append((time_s, bits))
            for index, output in enumerate(self._outputs if bits else ()):
                if bits >> index & 1:
                    output.shut_s, output.tries = 0.0, 0
                    late_s = LATE_S + output.stale_s
                    if not any(start - EARLY_S <= time_s <= end + late_s for start, end in output.offered):
                        self._hold(f"output {output.number} is open unasked", now_s + RETRY_S)
        while self._reports and self._reports[0][0] < now_s - KEEP_S:
            self._reports.popleft()
        for index, output in enumerate(self._outputs):
            while output.due and output.due[0][1] + VERDICT_S <= now_s:
                start_s, end_s = output.due.popleft()
                output.shut_s += (end_s - start_s) * (
                    self.stayed_closed(index, start_s, end_s) and not self.problem(now_s)
                )
                if output.shut_s >= SHUT_FOR_S:
                    output.shut_s, output.tries = 0.0, output.tries + 1
                    until_s = now_s + RETRY_S if output.tries < MOST_TRIES else math.inf
                    self._hold(f"output {output.number} does not open", until_s)

    def stayed_closed(self, index: int, start_s: float, end_s: float) -> bool:
        """Return whether the reports prove that no pulse of this length came. Where they leave a gap, they do not."""
        stale_s, times_s = self._outputs[index].stale_s, []
        first_s, last_s = start_s - EARLY_S, end_s + LATE_S + stale_s
        for time_s, bits in reversed(self._reports):
            if time_s <= last_s and bits >> index & 1 and time_s >= first_s:
                return False
            if time_s <= last_s:
                times_s.append(max(time_s, first_s))
            if time_s < first_s:
                break
        unseen_s = max(later - earlier for later, earlier in pairwise([last_s, *times_s, first_s])) + stale_s
        return unseen_s < min(end_s - start_s - SLACK_S, PIECE_S)

    def _hold(self, problem: str, until_s: float) -> None:
        if until_s >= self._until_s:
            self._problem, self._until_s = problem, until_s
