"""Flies a scenario, on a virtual clock or in real time, and scores it."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.flight.vision import Looker
from edge.log.reader import FlightLog
from edge.vision.model import Resources
from spotwing.sim import scoring
from spotwing.sim.faults import Fault, Injector
from spotwing.sim.scenario import Scenario
from spotwing.sim.virtual import VISION_S, VirtualFlight
from spotwing.sim.wetting import Pulse, doses, pulses_of
from spotwing.sim.world import World

RELAY_S = 0.001

Progress = Callable[[float], object]  # is given the share flown


@dataclass(frozen=True)
class Outcome:
    figures: scoring.Figures
    logs: list[Path]
    pulses: list[Pulse]
    doses: NDArray[np.uint8]  # (products, rows, columns)
    placement_errors_m: list[float]
    fault_s: tuple[float, float] | None  # when it began and was over


def fly_virtual(
    scenario: Scenario,
    model: Looker | None,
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
            world.autopilot.step(now_s)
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
    scenario: Scenario, resources: Resources, fault: Fault | None = None, *, progress: Progress | None = None
) -> Outcome:
    if sys.platform != "linux":
        raise InputError("--realtime: needs Linux, to measure and stop the flight's processes.")
    from spotwing.sim.processes import ProcessFlight

    world = World(scenario)
    flight = ProcessFlight(world, resources)
    injector = fault and Injector(fault, world, flight)
    now_s, usual_interval_s = 0.0, sys.getswitchinterval()
    sys.setswitchinterval(RELAY_S)  # or the camera's thread would add its turns to the link's delay
    try:
        flight.start(now_s)
        flight.wait_until_up()
        while (now_s := flight.now_s()) < scenario.end_s:
            world.autopilot.step(now_s)
            if injector:
                injector.step(now_s)
            flight.step(now_s)
            if progress:
                progress(now_s / scenario.end_s)
            time.sleep(RELAY_S)
    finally:
        sys.setswitchinterval(usual_interval_s)
        flight.close(now_s)
    outcome = score(world, injector, now_s, flight.zero_s)
    outcome.figures["peak_memory_mb"] = max(flight.usage.memory_mb)
    outcome.figures["peak_resident_mb"] = flight.usage.resident_mb
    outcome.figures["processor_ms_per_m"] = 1000 * flight.usage.processor_s / (now_s * scenario.rig.vehicle.speed_m_s)
    return outcome


def score(world: World, injector: Injector | None, end_s: float, zero_s: float = 0.0) -> Outcome:
    """`zero_s` is the start of the scenario on the flight's own clock."""
    scenario = world.scenario
    rig, track, field = scenario.true_rig, scenario.track, scenario.field
    logs = [FlightLog(folder) for folder in world.logs]
    pulses = pulses_of(world.autopilot.edges, rig, end_s)
    wetted = doses(pulses, rig, track, field, scoring.step_px(field))
    errors_m = [error for log in logs for error in scoring.placement_errors_m(log, pulses, rig, track, zero_s)]
    figures = scoring.ground_figures(wetted, field, rig, scenario.crop)
    figures["placement_p95_m"] = scoring.percentile(errors_m, 95)
    figures |= scoring.timing_figures(logs, (scenario.over_field_s[0] + zero_s, scenario.over_field_s[1] + zero_s))
    if injector is None:
        return Outcome(figures, world.logs, pulses, wetted, errors_m, None)
    if injector.began_s is None:
        raise InputError("--fault: no valve opened, so there was no moment for it. Fly a field with weeds.")
    figures["open_after_fault_ms"] = scoring.open_after_ms(pulses, injector.began_s, injector.over_s)
    return Outcome(figures, world.logs, pulses, wetted, errors_m, (injector.began_s, injector.over_s))
