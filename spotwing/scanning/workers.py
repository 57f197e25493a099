"""Scans pictures in order, one on each core, within the memory budget."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edge.camera.photos import open_picture
from edge.errors import InputError
from edge.files import MB
from edge.vision.exposure import is_blank
from edge.vision.findings import Findings
from edge.vision.memory import fit_budget, needed_mb
from edge.vision.model import Model, Picture
from spotwing.scanning.sources import Source, is_video

DRAWING_MB = 40
VIDEO_FRAMES = 10  # held by the decoder and the queue


class Result(NamedTuple):
    source: Source
    width: int
    height: int
    ms: float  # the model's time, without reading the file
    findings: Findings  # without its mask, which would pile up behind a slow picture
    blank: bool


class Job(NamedTuple):
    model: Model
    gsd_mm: float | None
    whole: bool
    guess: bool
    save: Callable[[Source, Picture, Findings], None] | None

    def run(self, source: Source) -> Result | InputError:
        try:
            rgb = source.read()
        except InputError as error:
            return error
        started_s = time.perf_counter()
        findings = self.model.scan(rgb, gsd_mm=self.gsd_mm, whole=self.whole, guess=self.guess)
        ms = 1000 * (time.perf_counter() - started_s)
        if self.save:
            self.save(source, rgb, findings)
        return Result(source, rgb.shape[1], rgb.shape[0], ms, replace(findings, mask=None), is_blank(rgb))


def scan_all(job: Job, sources: Iterable[Source], workers: int) -> Iterator[Result | InputError]:
    """Yield each picture's result, or why it could not be read."""
    if workers == 1:
        yield from map(job.run, sources)
        return
    with ThreadPoolExecutor(workers, "scan") as pool:
        running: deque[Future[Result | InputError]] = deque()
        for source in sources:
            running.append(pool.submit(job.run, source))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def workers_within_budget(model: Model, files: Collection[Path], workers: int, drawing: bool) -> int:
    """Return how many pictures may be scanned at once, or refuse a budget that cannot hold even one."""
    budget_mb = model.resources.memory_mb
    if budget_mb is None:
        return workers
    each_mb = max(map(_picture_mb, files)) + DRAWING_MB * drawing
    while workers > 1 and needed_mb(model, workers * each_mb, workers) > budget_mb:
        workers -= 1
    fit_budget(model, workers * each_mb, workers)
    return workers


def _picture_mb(path: Path) -> float:
    """Return the most that reading a picture and holding its mask takes. One that cannot be read is named later."""
    with suppress(InputError):
        if is_video(path):
            from edge.camera.video import read_video

            return (
                VIDEO_FRAMES
                * max((rgb.nbytes for rgb in [next(read_video(path), None)] if rgb is not None), default=0)
                / MB
            )
        with open_picture(path) as picture:
            plain = picture.format == "JPEG" and picture.mode == "RGB" and not picture.info.get("progressive")
            upright = plain and picture.getexif().get(0x0112, 1) == 1
            # Beside the result, Pillow holds four bytes a pixel, and as much again to turn or convert it.
            bytes_per_pixel = 4 if upright else 8 if picture.mode in ("RGB", "L", "P") else 16
            return (bytes_per_pixel * picture.width * picture.height + path.stat().st_size) / MB
    return 0.0
