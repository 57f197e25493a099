"""Aim and cost over one strip: `python -m bench.flight.strips aim|presets|realtime|cost|long DATA`."""

import argparse
import dataclasses
import functools
import itertools
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge.bundle.archive import read_manifest
from edge.camera.frames import Frame
from edge.flight.control.step import Control
from edge.flight.perception.step import Vision
from edge.rig.site import Site
from edge.vision.model import Resources
from spotwing.cli.console import print_table
from spotwing.setup.presets import presets
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.flight import Outcome, run_until, running_apart, score_apart
from spotwing.sim.runners.session import in_scratch, simulate
from spotwing.sim.scenario import Scenario
from spotwing.sim.scoring.scores import percentile
from spotwing.sim.world import camera
from spotwing.sim.world.world import World

SHARES = ("weed_hit", "area_sprayed", "product_used", "crop_sprayed")
REALTIME = ("weed_hit", "area_sprayed", "looks_missed", "latency_p99_ms", "tick_late_p99_ms", "processor_ms_per_m",
            "peak_memory_mb", "peak_resident_mb")  # fmt: skip
THROTTLE_PERIOD_S = 0.005


def aim(data: Path, models: list[str], speed_m_s: float, split: str) -> None:
    """Pool seeds 0 to 4 on the virtual clock."""
    rows = []
    for model in ("oracle", *models):
        name, oracle = models[0] if model == "oracle" else model, model == "oracle"
        scenarios = (
            data_scenario(data, name, split=split, speed_m_s=speed_m_s, oracle=oracle, seed=s) for s in range(5)
        )
        outcomes = [simulate(scenario) for scenario in scenarios]
        shares = [f"{np.mean([outcome.figures[key] for outcome in outcomes]):.4f}" for key in SHARES]
        rows.append((model, *shares, percentile([e for outcome in outcomes for e in outcome.placement_errors_m], 95)))
    print_table(("model", *SHARES, "placement_p95_m"), rows)


def preset_aim(data: Path, models: list[str], speed_m_s: float, split: str) -> None:
    """Fly each of `init`'s presets at its own speed with a selective product, and the first also without."""
    weeds = read_manifest(models[0]).weeds
    rigs = {name: preset.rig for name, preset in presets(weeds, selective=True).items()}
    for name, rig in (rigs | {"reference, not selective": presets(weeds)["reference"].rig}).items():
        figures = simulate(data_scenario(data, models[0], rig, split=split)).figures
        print(f"{name}:", ", ".join(f"{key} {figures[key]:.3f}" for key in SHARES), flush=True)


def realtime(data: Path, models: list[str], speed_m_s: float, split: str) -> None:
    """Fly one field in real time: on one core, throttled, and mapping the whole swath with every core taken."""
    rows = []
    for model in models:
        usual, cores = data_scenario(data, model, split=split, speed_m_s=speed_m_s), os.cpu_count() or 1
        for label, share in (("one core", 1.0), ("a fifth of a core", 0.2)):
            figures = in_scratch(usual, functools.partial(_fly, share=share, threads=1)).figures
            rows.append((model, label, *(figures[key] for key in REALTIME)))
        with _cores_taken():
            figures = in_scratch(_looking(usual, "swath"), functools.partial(_fly, share=1.0, threads=cores)).figures
        rows.append((model, "every core busy", *(figures[key] for key in REALTIME)))
    print_table(("model", "flight", *REALTIME), rows)


def cost(data: Path, models: list[str], speed_m_s: float, split: str) -> None:
    """Time the flight's two steps, less rendering. The clock is virtual, so that whole frames can be kept up with."""
    spent_s = [0.0]

    def counted(step: Callable[..., Any], sign: int) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            started_s = time.process_time()
            result = step(*arguments)
            spent_s[0] += sign * (time.process_time() - started_s)
            return result

        return timed

    Control.step, Vision.step = counted(Control.step, 1), counted(Vision.step, 1)
    camera.Frame = lambda number, stamp_s, pixels: Frame(number, stamp_s, counted(pixels, -1))
    rows = []
    for model, look in itertools.product(models, ("boom", "frames")):
        scenario = _looking(data_scenario(data, model, split=split, speed_m_s=speed_m_s), look)
        spent_s[0] = 0.0
        figures = simulate(scenario).figures
        ms_per_m = 1000 * spent_s[0] / (scenario.end_s * speed_m_s)
        rows.append((model, look, ms_per_m, figures["weed_hit"], figures["area_sprayed"]))
    print_table(("model", "aim.look", "processor_ms_per_m", "weed_hit", "area_sprayed"), rows)


def _looking(scenario: Scenario, look: str) -> Scenario:
    return dataclasses.replace(scenario, rig=replace(scenario.rig, aim=replace(scenario.rig.aim, look=look)))


def long_flight(data: Path, models: list[str], speed_m_s: float, split: str, minutes: float) -> None:
    """Fly straight on over the repeating frames, which is the most that the record of treated ground can grow."""
    scenario = data_scenario(data, models[0], split=split, speed_m_s=speed_m_s)
    memory_mb: list[float] = []

    def fly(moved: Scenario) -> Outcome:
        world = World(moved)
        with running_apart(world, Resources()) as flight:
            end_s = run_until(lambda now_s: now_s >= moved.end_s, world, flight)
            memory_mb.extend(flight.usage.private_mb)
        return score_apart(world, flight, None, end_s)

    endless = dataclasses.replace(scenario, over_field_s=(scenario.over_field_s[0], 60 * minutes), given_site=Site())
    figures = in_scratch(endless, fly).figures
    tenths = [float(np.max(part)) for part in np.array_split(memory_mb, 10)]
    print_table((), [("private memory by tenth, MB", " ".join(f"{mb:.0f}" for mb in tenths)), *figures.items()])


def _fly(scenario: Scenario, share: float, threads: int) -> Outcome:
    world = World(scenario)
    with running_apart(world, Resources(threads)) as flight, _throttled(flight.pids(), share):
        end_s = run_until(lambda now_s: now_s >= scenario.end_s, world, flight)
    return score_apart(world, flight, None, end_s)


@contextmanager
def _throttled(pids: list[int], share: float) -> Iterator[None]:
    """Let the processes run for only a share of every 5 ms, which is like a slower core."""
    child = os.fork() if share < 1 else None
    if child == 0:
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
        with suppress(ProcessLookupError):
            while True:
                start_s = THROTTLE_PERIOD_S * math.ceil(time.monotonic() / THROTTLE_PERIOD_S)
                for at_s, number in ((start_s, signal.SIGCONT), (start_s + share * THROTTLE_PERIOD_S, signal.SIGSTOP)):
                    time.sleep(max(at_s - time.monotonic(), 0))
                    for pid in pids:
                        os.kill(pid, number)
        os._exit(0)
    try:
        yield
    finally:
        if child:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


@contextmanager
def _cores_taken() -> Iterator[None]:
    """Keep every core busy at vision's own priority, for whatever time vision leaves."""
    spin = [sys.executable, "-c", "import os; os.nice(5)\nwhile True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def main() -> None:
    kinds = {"aim": aim, "presets": preset_aim, "realtime": realtime, "cost": cost, "long": long_flight}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["soybean"])
    parser.add_argument("--speed", type=float, default=5.0)
    parser.add_argument("--split", default="test")
    parser.add_argument("--minutes", type=float, default=60.0, help="of the long flight")
    arguments = parser.parse_args()
    length = (arguments.minutes,) if arguments.kind == "long" else ()
    kinds[arguments.kind](arguments.data, arguments.models, arguments.speed, arguments.split, *length)


if __name__ == "__main__":
    main()
