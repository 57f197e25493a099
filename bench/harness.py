"""Side-by-side timing. Each contender has a process of its own, and they take turns on the same frames."""

import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edge.camera.photos import read_photo
from edge.vision.memory import peak_mb

Run = Callable[[Any], Any]
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
SLOW_S = 1.0  # a contender that takes longer than this a frame runs only the first round


@dataclass(frozen=True)
class Contender:
    """Its functions are sent to another process, so they are module-level functions or partials of them."""

    name: str
    start: Callable[[int], Run]  # given a number of threads, returns the function to time
    read: Callable[[Path], Any] = read_photo  # makes that function's argument, untimed
    accuracy: Callable[[Run], dict[str, float]] | None = None  # given the same function, untimed
    most_runs: int | None = None


@dataclass
class Result:
    name: str
    threads: int
    times_ms: list[float] = field(default_factory=list)
    peak_mb: float = 0.0
    accuracy: dict[str, float] = field(default_factory=dict)

    @property
    def median_ms(self) -> float:
        return float(np.median(self.times_ms))

    @property
    def p99_ms(self) -> float:
        return float(np.percentile(self.times_ms, 99))


@dataclass(frozen=True)
class Setup:
    """What the command line gives every comparison."""

    data: Path  # the folder of data sets
    scratch: Path  # kept between runs
    peers: Path | None  # holds the peers that are not Python packages
    threads: Sequence[int] = (1, 2)
    rounds: int = 10


def race(contenders: Sequence[Contender], frames: Sequence[Path], setup: Setup) -> list[Result]:
    """Time every contender on every frame, for each number of threads. One that is not installed is named and left."""
    return [result for threads in setup.threads for result in _heat(contenders, frames, threads, setup)]


def _heat(contenders: Sequence[Contender], frames: Sequence[Path], threads: int, setup: Setup) -> list[Result]:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    with ExitStack() as stack:
        lanes = []
        for contender in contenders:
            worker = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            try:
                worker.submit(_start, contender, threads, frames[0]).result()
            except (ImportError, FileNotFoundError) as error:
                print(f"{contender.name} is left out: {error}")
            else:
                lanes.append((contender, worker, Result(contender.name, threads)))
        for turn, frame in enumerate(list(frames) * setup.rounds):
            for contender, worker, result in lanes:
                slow = turn >= len(frames) and result.median_ms > 1000 * SLOW_S
                if not slow and turn < (contender.most_runs or turn + 1):
                    result.times_ms.append(worker.submit(_time_ms, contender, frame).result())
        for contender, worker, result in lanes:
            result.peak_mb = worker.submit(peak_mb).result()
            if contender.accuracy and threads == setup.threads[0]:
                result.accuracy = worker.submit(_score, contender).result()
    return [result for _, _, result in lanes]


_runs: dict[str, Run] = {}  # in a contender's process


def _start(contender: Contender, threads: int, frame: Path) -> None:
    if hasattr(os, "sched_setaffinity"):  # some peers size their pools by the cores that they find
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    _runs[contender.name] = contender.start(threads)
    if contender.most_runs is None:
        _time_ms(contender, frame)


def _time_ms(contender: Contender, frame: Path) -> float:
    argument = contender.read(frame)
    start_s = time.perf_counter()
    _runs[contender.name](argument)
    return 1000 * (time.perf_counter() - start_s)


def _score(contender: Contender) -> dict[str, float]:
    assert contender.accuracy
    return contender.accuracy(_runs[contender.name])
