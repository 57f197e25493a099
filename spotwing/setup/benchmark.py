"""What a model costs on this device: for a whole photo, and for one look of a flight."""

import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import simplejpeg
from msgspec import Struct
from msgspec.structs import replace

from edge.bundle.archive import read_bundle
from edge.camera.photos import find_photos, photo_size, read_photo
from edge.errors import InputError
from edge.files import MB
from edge.flight.perception.timing import Timing, time_looks
from edge.inference.selection import Trial, time_backends
from edge.rig.schema import Rig
from edge.status.health import temperature_c, throttling
from edge.vision.loading import load_model
from edge.vision.memory import fit_budget, peak_mb
from edge.vision.model import Model, Picture, Resources
from spotwing.setup.reference import reference_rig

MOST_PHOTOS = 200
FEWEST_RUNS = 3
RUNS_FOR_P99 = 100
PHOTO_BYTES_PER_PIXEL = 5


class Stage(Struct):
    median_ms: float
    p99_ms: float
    runs: int

    @classmethod
    def of(cls, times_s: Sequence[float]) -> "Stage":
        median_s, p99_s = np.percentile(times_s, (50, 99)).tolist()
        return cls(round(1000 * median_s, 3), round(1000 * p99_s, 3), len(times_s))


class Benchmark(Struct):
    model: str
    provider: str
    threads: int
    stages: dict[str, Stage] = {}
    peak_memory_mb: float = 0.0
    temperature_start_c: float | None = None
    temperature_c: float | None = None
    throttling: list[str] | None = None
    highest_speed_m_s: float | None = None  # None for a model that cannot fly
    engines: list[Trial] = []  # every backend and form of graph that is installed
    skipped: list[str] = []
    notes: list[str] = []

    def summary(self) -> list[tuple[str, str | None]]:
        start, end, speed = self.temperature_start_c, self.temperature_c, self.highest_speed_m_s
        return [
            ("model", f"{self.model} on {self.provider}, threads: {self.threads}"),
            ("peak memory", f"{self.peak_memory_mb:.0f} MB"),
            ("temperature", "no sensor" if start is None or end is None else f"{start:.0f} to {end:.0f} °C"),
            ("throttling", "not reported" if self.throttling is None else ", ".join(self.throttling) or "none"),
            ("highest safe speed", None if speed is None else f"{speed:.1f} m/s"),
        ]

    def feel(self) -> None:
        """Read the sensors. Throttling ends soon after the load does, so this is done while it lasts."""
        self.temperature_c, causes = temperature_c(), throttling()
        if causes is not None:
            self.throttling = sorted({*causes, *(self.throttling or ())})


def benchmark(
    name: str, photos: Path | None, rig: Rig | None, resources: Resources, seconds: float, gsd_mm: float | None
) -> Benchmark:
    start_c, bundle = temperature_c(), read_bundle(name)
    engines = [] if resources.provider else time_backends(bundle)  # afresh, and remembered for every later command
    model = load_model(bundle, resources)
    result = Benchmark(model.manifest.name, model.provider, resources.threads, temperature_start_c=start_c)
    result.engines = engines
    flies = model.manifest.task in ("mask", "boxes")
    flown = (rig or _rig_for(model)) if flies else None
    with tempfile.TemporaryDirectory(prefix="spotwing-") as scratch:
        paths = _readable(photos or _drawn_photo(Path(scratch), flown), result)
        pixels = [math.prod(photo_size(path)) for path in paths] + [
            flown.lens.width_px * flown.lens.height_px if flown else 0
        ]
        fit_budget(model, PHOTO_BYTES_PER_PIXEL * max(pixels) / MB)
        rgb = _time_photos(model, paths, seconds / 2 if flown else seconds, gsd_mm, result)
    if flown:
        _time_flight(model, flown, rgb, seconds / 4, result)
    if min(stage.runs for stage in result.stages.values()) < RUNS_FOR_P99:
        result.notes.append(f"With under {RUNS_FOR_P99} runs, p99 is about the slowest run. Raise --seconds.")
    result.peak_memory_mb = round(peak_mb(), 1)
    return result


def _rig_for(model: Model) -> Rig:
    """Return the reference rig, flown at another height if the model needs that."""
    manifest = model.manifest
    rig = reference_rig(weeds=manifest.weeds or manifest.classes[-1:])
    if manifest.gsd_mm and not manifest.works_at(1000 * rig.vehicle.height_m / rig.lens.focal_px):
        height_m = manifest.gsd_mm * rig.lens.focal_px / 1000
        return replace(rig, vehicle=replace(rig.vehicle, height_m=height_m))
    return rig


def _drawn_photo(folder: Path, rig: Rig | None) -> Path:
    from spotwing.sim.world.drawn import draw_frames

    rgb, _ = next(iter(draw_frames(0, 1)))
    width, height = (rig.lens.width_px, rig.lens.height_px) if rig else rgb.shape[1::-1]
    rgb = rgb.take(np.arange(height), 0, mode="wrap").take(np.arange(width), 1, mode="wrap")
    (folder / "drawn.jpg").write_bytes(simplejpeg.encode_jpeg(rgb, 90, colorsubsampling="420"))
    return folder / "drawn.jpg"


def _readable(photos: Path, result: Benchmark) -> list[Path]:
    paths = []
    for path in find_photos(photos)[:MOST_PHOTOS] if photos.is_dir() else [photos]:
        try:
            photo_size(path)
        except InputError as error:
            result.skipped.append(str(error))
        else:
            paths.append(path)
    if not paths:
        raise InputError(result.skipped[0] if result.skipped else f"{photos}: holds no photos.")
    return paths


def _time_photos(model: Model, paths: list[Path], seconds: float, gsd_mm: float | None, result: Benchmark) -> Picture:
    """Return the last photo. The first run only warms up."""
    runs: list[tuple[float, float]] = []
    spent_s = felt_s = 0.0
    while True:
        path, started_s = paths[len(runs) % len(paths)], time.perf_counter()
        try:
            rgb = read_photo(path)
        except InputError as error:
            paths.remove(path)
            if not paths:
                raise
            result.skipped.append(str(error))
            continue
        decoded_s = time.perf_counter()
        model.scan(rgb, gsd_mm=gsd_mm)
        runs.append((decoded_s - started_s, time.perf_counter() - decoded_s))
        spent_s += sum(runs[-1]) * (len(runs) > 1)
        if spent_s >= felt_s:
            felt_s = spent_s + 1.0
            result.feel()
        if spent_s >= seconds and len(runs) > FEWEST_RUNS:
            decodes_s, scans_s = zip(*runs[1:], strict=True)
            result.stages |= {"photo.decode": Stage.of(decodes_s), "photo.scan": Stage.of(scans_s)}
            return rgb
        del rgb  # or two photos would count towards the peak


def _time_flight(model: Model, rig: Rig, rgb: Picture, seconds: float, result: Benchmark) -> None:
    def timed(speed_m_s: float) -> Timing:
        timing = time_looks(replace(rig, vehicle=replace(rig.vehicle, speed_m_s=speed_m_s)), model, rgb, seconds)
        result.feel()
        return timing

    timing = timed(rig.vehicle.speed_m_s)
    result.stages |= {f"flight.{stage}": Stage.of(times_s) for stage, times_s in timing.stages_s.items()}
    highest = min(timing.highest_speed_m_s, rig.limits.fastest_m_s)
    if highest > rig.vehicle.speed_m_s:  # each look then has more new ground to class
        highest = max(min(highest, timed(highest).highest_speed_m_s), rig.vehicle.speed_m_s)
    result.highest_speed_m_s = highest
