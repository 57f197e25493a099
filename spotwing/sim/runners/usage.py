"""The memory and processor time of the flight's processes, read from /proc."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path

EVERY_S = 0.25


def family(pid: int) -> list[int]:
    """Return a process, then its children."""
    with suppress(OSError):
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
    return []


class Usage:
    def __init__(self) -> None:
        self.memory_mb: list[float] = []  # summed proportional set size, four times a second
        self.private_mb: list[float] = []  # what no other program shares, and so what shows a leak
        self.resident_mb = 0.0  # the peak, with shared libraries counted in full for each process
        self._seconds: dict[int, float] = {}
        self._before_s = 0.0
        self._pid = 0
        self._stop = threading.Event()

    @property
    def processor_s(self) -> float:
        return sum(self._seconds.values()) - self._before_s

    def watch(self, pid: int) -> None:
        first, self._pid = not self._pid, pid
        if first:
            threading.Thread(target=self._keep_sampling, name="usage", daemon=True).start()

    def start_counting(self) -> None:
        """Leave start-up out of the processor time."""
        self._sample()
        self._before_s = sum(self._seconds.values())

    def stop(self) -> None:
        self._stop.set()
        self._sample()

    def _keep_sampling(self) -> None:
        while not self._stop.wait(EVERY_S):
            self._sample()

    def _sample(self) -> None:
        totals_kb = {"Pss": 0, "Rss": 0, "Anonymous": 0}
        for pid in family(self._pid):
            with suppress(OSError):
                for name, size in re.findall(
                    r"^(Pss|Rss|Anonymous): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M
                ):
                    totals_kb[name] += int(size)
                user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
                self._seconds[pid] = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
        self.memory_mb.append(totals_kb["Pss"] / 1024)
        self.private_mb.append(totals_kb["Anonymous"] / 1024)
        self.resident_mb = max(self.resident_mb, totals_kb["Rss"] / 1024)
