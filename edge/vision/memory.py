"""`--memory-mb` as a promise: what a job will take is added up before it starts."""

import math
import resource
import sys
from pathlib import Path

from edge.errors import InputError
from edge.files import MB
from edge.vision.model import Model

SPARE_MB = 8  # the interpreter's small objects, and what the allocator keeps back
RERUN_MB = 3  # two starts of the same program differ by less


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
    while (need_mb := needed_mb(model, buffers_mb, scans)) > (budget_mb or math.inf):
        if not model.economise():
            raise InputError(
                f"--memory-mb {budget_mb}: too little for {model.source} on pictures of this size. "
                f"The smallest budget that can hold is --memory-mb {math.ceil(need_mb) + RERUN_MB}."
            )
    return need_mb
