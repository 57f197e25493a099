"""Scans pictures in order, one on each core, within the memory budget."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edge.camera.photos import photo_size, read_photo, reading_mb
from edge.errors import InputError
from edge.files import MB
from edge.vision.exposure import is_blank
from edge.vision.findings import Findings
from edge.vision.memory import fit_workers
from edge.vision.model import Model, Picture
from spotwing.scanning.sources import Source, is_video

DRAWING_MB = 36  # an overlay of at most 2000x2000, its tint and their copies
VIDEO_FRAMES = 10  # held by the decoder and the queue


class Result(NamedTuple):
    path: Path
    frame: int | None  # of a video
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
    save: Callable[[str, Picture, int, Findings], None] | None  # takes a stem, and a picture with its reduction

    def run(self, source: Source | InputError) -> Result | InputError:
        if isinstance(source, InputError):
            return source
        try:
            size = photo_size(source.path) if source.rgb is None else (source.rgb.shape[1], source.rgb.shape[0])
        except InputError as error:
            return error
        reduction = self.reduction(size) if source.rgb is None else 1
        try:
            rgb = read_photo(source.path, reduction) if source.rgb is None else source.rgb
        except InputError as error:
            return error
        started_s = time.perf_counter()
        if reduction > 1:
            findings = self.model.scan_reduced(rgb, size, self.gsd_mm, self.guess)
        else:
            findings = self.model.scan(rgb, gsd_mm=self.gsd_mm, whole=self.whole, guess=self.guess)
        ms = 1000 * (time.perf_counter() - started_s)
        if self.save:
            self.save(source.stem, rgb, reduction, findings)
        return Result(source.path, source.frame, size[0], size[1], ms, replace(findings, mask=None), is_blank(rgb))

    def reduction(self, size: tuple[int, int]) -> int:
        return 1 if self.whole else self.model.reduction(size, self.gsd_mm)

    def needed_mb(self, path: Path) -> float:
        """Return the most that a file takes beside the model's tiles. One that cannot be read is named later."""
        try:
            if is_video(path):
                from edge.camera.video import read_video

                height, width, _ = next((rgb.shape for rgb in read_video(path)), (0, 0, 3))
                size, reading = (width, height), VIDEO_FRAMES * 3 * width * height / MB
            else:
                size = photo_size(path)
                reading = reading_mb(path, self.reduction(size))
        except InputError:
            return 0.0
        drawing = min(DRAWING_MB, 16 * size[0] * size[1] / MB) if self.save else 0
        return reading + self.model.picture_mb(size, self.gsd_mm) + drawing


def scan_all(job: Job, sources: Iterable[Source | InputError], workers: int) -> Iterator[Result | InputError]:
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


def workers_within_budget(job: Job, files: Collection[Path], workers: int) -> int:
    """Return how many pictures may be scanned at once, or refuse a budget that cannot hold even one."""
    if job.model.resources.memory_mb is None:
        return workers
    return fit_workers(job.model, max(map(job.needed_mb, files)), workers)
