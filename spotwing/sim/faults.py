"""Things that go wrong, each injected while a valve is open."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

from edge.errors import InputError
from spotwing.sim.autopilot import MockAutopilot
from spotwing.sim.world.world import Flight, World

LASTS_S = 2.0
LOSS = 0.3


class Fault(NamedTuple):
    """`switch` is called with True as the fault begins, and with False when it has passed."""

    switch: Callable[[World, Flight, bool], object]
    real_processes: bool = False
    passes: bool = True


def _mock(world: World) -> MockAutopilot:
    if not isinstance(world.autopilot, MockAutopilot):
        raise InputError("--fault: this one can only be done to the mock autopilot. Leave out --link.")
    return world.autopilot


def _jump_clock(world: World, _: Flight, on: bool) -> None:
    chance = random.Random(world.scenario.seed)
    if on:
        _mock(world).jump_clock(chance.choice((-1, 1)) * 10 ** chance.uniform(-1, 2))


FAULTS = {
    "kill": Fault(lambda world, flight, on: flight.kill(), real_processes=True, passes=False),
    "freeze": Fault(lambda world, flight, on: flight.freeze(on), real_processes=True),
    "vision-hang": Fault(lambda world, flight, on: flight.hang_vision(on)),
    "camera-loss": Fault(lambda world, flight, on: setattr(world.shutter, "lost", on)),
    "camera-freeze": Fault(lambda world, flight, on: setattr(world.shutter, "frozen", on)),
    "link-loss": Fault(lambda world, flight, on: world.wire.cut(LASTS_S) if on else None),
    "link-stall": Fault(lambda world, flight, on: world.wire.stall(LASTS_S) if on else None),
    "packet-loss": Fault(lambda world, flight, on: setattr(world.wire, "loss", LOSS * on)),
    "gps-loss": Fault(
        lambda world, flight, on: setattr(_mock(world), "gps_fix", 0 if on else world.scenario.conditions.fix_type)
    ),
    "clock-jump": Fault(_jump_clock),
    "autopilot-reboot": Fault(lambda world, _, on: _mock(world).reboot(LASTS_S, resume=True) if on else None),
    "companion-restart": Fault(lambda world, flight, on: flight.kill() if on else flight.start(world.wire.now_s)),
    "rtl": Fault(lambda world, _, on: world.autopilot.set_mode("RTL" if on else world.scenario.rig.limits.modes[0])),
    "disk-full": Fault(lambda world, flight, on: flight.fill_disk(on)),
}


def fault_named(name: str) -> Fault:
    if name not in FAULTS:
        raise InputError(f"--fault: there is no fault called {name}. The faults are {', '.join(FAULTS)}.")
    return FAULTS[name]


class Injector:
    """Waits for a seeded moment early in the field, then for an open valve."""

    def __init__(self, fault: Fault, world: World, flight: Flight) -> None:
        self.began_s: float | None = None
        self.over_s = math.inf
        self._fault, self._world, self._flight = fault, world, flight
        scenario = world.scenario
        start_s, end_s = scenario.over_field_s
        self._from_s = start_s + random.Random(f"fault {scenario.seed}").uniform(0.1, 0.3) * (end_s - start_s)
        self._valves = {section.output for section in scenario.rig.boom.sections}
        self._active = False

    def step(self, now_s: float) -> None:
        if self.began_s is None and now_s >= self._from_s and self._world.autopilot.open_outputs() & self._valves:
            self.began_s, self._active = now_s, True
            self.over_s = now_s + LASTS_S if self._fault.passes else math.inf
            self._fault.switch(self._world, self._flight, True)
        elif self._active and now_s >= self.over_s:
            self._active = False
            self._fault.switch(self._world, self._flight, False)

    def next_event_s(self, now_s: float) -> float:
        """Keep a virtual clock from rounding the fault's moment to a tick."""
        return self._from_s if now_s < self._from_s else math.inf
