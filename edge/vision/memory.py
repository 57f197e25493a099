"""`--memory-mb` as a promise: what a job will take is added up before it starts."""

import copy
import ctypes
import math
import resource
import sys
from contextlib import suppress
from pathlib import Path

from edge.errors import InputError
from edge.files import MB
from edge.vision.model import Model

SPARE_MB = 8  # the interpreter's small objects, and what the allocator keeps back
RERUN_MB = 3  # two starts of the same program differ by less
KEPT_BLOCK_MB = 4
MALLOC_TRIM_THRESHOLD, MALLOC_MMAP_THRESHOLD = -1, -3  # from malloc.h


def resident_mb() -> float:
    """Return the memory that this process holds now, or the most that it has held where that is all there is."""
    statm = Path("/proc/self/statm")
    return int(statm.read_text().split()[1]) * resource.getpagesize() / MB if statm.exists() else peak_mb()


def peak_mb() -> float:
    """Return the most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # getrusage would count the process that started this one
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (MB if sys.platform == "darwin" else 1024)


def needed_mb(model: Model, buffers_mb: float, scans: int = 1) -> float:
    """Return the peak of this process when it also holds `buffers_mb` and runs this many scans at once."""
    return resident_mb() + SPARE_MB + buffers_mb + scans * model.working_mb()


def fit_budget(model: Model, buffers_mb: float, scans: int = 1) -> float:
    """Make a loaded model economise until it fits `model.resources.memory_mb`, and return the planned peak.

    `buffers_mb` is all that the caller has yet to allocate, such as frames, masks and other processes.
    """
    budget_mb = model.resources.memory_mb
    if budget_mb is not None:
        keep_freed_blocks(KEPT_BLOCK_MB, 2 * KEPT_BLOCK_MB)
    while (need_mb := needed_mb(model, buffers_mb, scans)) > (budget_mb or math.inf):
        if not model.economise():
            raise InputError(
                f"--memory-mb {budget_mb}: too little for {model.source} on pictures of this size. "
                f"The smallest budget that can hold is --memory-mb {math.ceil(need_mb) + RERUN_MB}."
            )
    return need_mb


def fit_workers(model: Model, each_mb: float, workers: int) -> int:
    """Return how many scans, each with `each_mb` of buffers, may run at once. Small tiles cost less than idle cores."""
    while workers > 1 and not _fits(copy.copy(model), each_mb, workers):  # a trial must not shrink the model's tiles
        workers -= 1
    fit_budget(model, workers * each_mb, workers)
    return workers


def _fits(model: Model, each_mb: float, workers: int) -> bool:
    with suppress(InputError):
        fit_budget(model, workers * (each_mb + RERUN_MB), workers)
        return True
    return False


def keep_freed_blocks(largest_mb: int, total_mb: int) -> None:
    """Tell glibc how much freed memory to keep for reuse. By default it is up to 64 MB for each thread."""
    with suppress(AttributeError, OSError, TypeError):  # another C library
        libc = ctypes.CDLL(None)
        libc.mallopt(MALLOC_MMAP_THRESHOLD, largest_mb * MB)
        libc.mallopt(MALLOC_TRIM_THRESHOLD, total_mb * MB)
        libc.malloc_trim(0)
