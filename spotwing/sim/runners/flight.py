"""Flies a scenario, on a virtual clock or in real time, and scores it."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edge.errors import InputError
from edge.flight.perception.step import FlightModel
from edge.log.reader import FlightLog
from edge.vision.model import Resources
from spotwing.sim.faults import Fault, Injector
from spotwing.sim.runners.virtual import VISION_S, VirtualFlight
from spotwing.sim.scenario import Scenario
from spotwing.sim.scoring import scores
from spotwing.sim.scoring.ground import ScoredGround, step_px
from spotwing.sim.scoring.misses import miss_figures
from spotwing.sim.scoring.plants import plants_hit
from spotwing.sim.scoring.wetting import Doses, Pulse, fed, outside_m2, pass_dose_p99, pulses_of, spray_on, sweeps_of
from spotwing.sim.world.world import World

if TYPE_CHECKING:
    from spotwing.sim.runners.processes import ProcessFlight

RELAY_S = 0.001

Progress = Callable[[float], object]  # is given the share flown


@dataclass(frozen=True)
class Outcome:
    figures: scores.Figures
    logs: list[Path]
    pulses: list[Pulse]
    ground: ScoredGround
    placement_errors_m: list[float]
    fault_s: tuple[float, float] | None  # when it began and was over

    @property
    def doses(self) -> Doses:
        """(products, rows, columns)."""
        return self.ground.doses


def fly_virtual(
    scenario: Scenario,
    model: FlightModel | None,
    fault: Fault | None = None,
    *,
    vision_s: float = VISION_S,
    progress: Progress | None = None,
) -> Outcome:
    world = World(scenario)
    flight = VirtualFlight(world, model, vision_s)
    injector = fault and Injector(fault, world, flight)
    now_s = 0.0
    flight.start(now_s)
    try:
        while now_s < scenario.end_s:
            world.step(now_s)
            if injector:
                injector.step(now_s)
            flight.step(now_s)
            now_s = min(flight.next_event_s(now_s), injector.next_event_s(now_s) if injector else np.inf)
            if progress:
                progress(now_s / scenario.end_s)
    finally:
        flight.close(now_s)
    return score(world, injector, now_s)


def fly_realtime(
    scenario: Scenario,
    resources: Resources,
    fault: Fault | None = None,
    *,
    progress: Progress | None = None,
    live: bool = False,
) -> Outcome:
    world = World(scenario)
    with running_apart(world, resources, live=live) as flight:
        injector = fault and Injector(fault, world, flight)
        end_s = run_until(lambda now_s: now_s >= scenario.end_s, world, flight, injector, progress)
    return score_apart(world, flight, injector, end_s)


@contextmanager
def running_apart(
    world: World, resources: Resources, zero_s: float = math.inf, *, live: bool = False
) -> Iterator["ProcessFlight"]:
    """Keep the flight's own processes running. The scenario starts at `zero_s`, or else once they are up."""
    if sys.platform != "linux":
        raise InputError("--realtime and --link: need Linux, to measure and stop the flight's processes.")
    from spotwing.sim.runners.processes import ProcessFlight

    flight = ProcessFlight(world, resources, live)
    flight.zero_s = zero_s
    usual_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(RELAY_S)  # or the camera's thread would add its turns to the link's delay
    try:
        flight.start(0.0)
        flight.wait_until_up()
        yield flight
    finally:
        sys.setswitchinterval(usual_interval_s)
        flight.close(flight.now_s())


def run_until(
    done: Callable[[float], object],
    world: World,
    flight: "ProcessFlight",
    injector: Injector | None = None,
    progress: Progress | None = None,
) -> float:
    """Step the world on the real clock, and return the time at which it was done."""
    while not done(now_s := flight.now_s()):
        world.step(now_s)
        if injector:
            injector.step(now_s)
        flight.step(now_s)
        if progress:
            progress(now_s / world.scenario.end_s)
        time.sleep(RELAY_S)
    return now_s


def score_apart(world: World, flight: "ProcessFlight", injector: Injector | None, end_s: float) -> Outcome:
    outcome, usage = score(world, injector, end_s, flight.zero_s), flight.usage
    places = [world.scenario.track(time_s).place for time_s in np.linspace(0, end_s, 2 + int(end_s)).tolist()]
    outcome.figures["peak_memory_mb"] = max(usage.memory_mb)
    outcome.figures["peak_resident_mb"] = usage.resident_mb
    outcome.figures["processor_ms_per_m"] = 1000 * usage.processor_s / float(np.abs(np.diff(places)).sum())
    return outcome


def score(world: World, injector: Injector | None, end_s: float, zero_s: float = 0.0) -> Outcome:
    """`zero_s` is the start of the scenario on the flight's own clock."""
    scenario = world.scenario
    logs = [FlightLog(folder) for folder in world.logs]
    pulses = pulses_of(world.autopilot.edges, scenario.true_rig, end_s)
    sweeps = sweeps_of(fed(pulses, scenario), scenario.true_rig, scenario.track)
    doses, twice = spray_on(sweeps, scenario, step_px(scenario.field))
    ground = ScoredGround(scenario, doses)
    errors_m = [error for log in logs for error in scores.placement_errors_m(log, pulses, scenario, zero_s)]
    figures: scores.Figures = ground.shares(twice) | ground.dose_range()
    figures["pass_dose_p99"] = pass_dose_p99(sweeps, scenario.true_rig)
    figures["plants_hit"], figures["outside_m2"] = plants_hit(ground), outside_m2(sweeps, scenario)
    figures["placement_p95_m"] = scores.percentile(errors_m, 95)
    figures |= scores.timing_figures(logs, scenario, zero_s)
    figures |= miss_figures(ground, world, logs, end_s)
    if injector is None:
        return Outcome(figures, world.logs, pulses, ground, errors_m, None)
    if injector.began_s is None:
        raise InputError("--fault: no valve opened, so there was no moment for it. Fly a field with weeds.")
    figures["open_after_fault_ms"] = scores.open_after_ms(pulses, injector.began_s, injector.over_s)
    return Outcome(figures, world.logs, pulses, ground, errors_m, (injector.began_s, injector.over_s))
