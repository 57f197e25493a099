"""Everything around the flight: the autopilot, the wire to it and the camera."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from edge.flight.startup import open_log
from spotwing.sim.autopilot import Edge, MockAutopilot, Wire
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.camera import FrameSchedule
from spotwing.sim.world.rendering import Renderer
from spotwing.sim.world.truth import Sensors

SWITCH_ON_US = 2000


class FarEnd(Protocol):
    """What a simulation needs of an autopilot, mock or real."""

    @property
    def edges(self) -> Sequence[Edge]: ...

    def step(self, now_s: float) -> None: ...

    def open_outputs(self) -> set[int]: ...

    def set_mode(self, name: str) -> None: ...


class Flight(Protocol):
    """The flight under test, and the things that can be done to it."""

    def step(self, now_s: float) -> None: ...

    def start(self, now_s: float) -> None: ...

    def kill(self) -> None: ...

    def freeze(self, frozen: bool) -> None: ...

    def hang_vision(self, hung: bool) -> None: ...

    def fill_disk(self, full: bool) -> None: ...

    def close(self, now_s: float) -> None: ...


class World:
    """`autopilot` replaces the mock, at the far end of `wire`."""

    def __init__(self, scenario: Scenario, autopilot: FarEnd | None = None, wire: Wire | None = None) -> None:
        rig, seed = scenario.true_rig, scenario.seed
        self.scenario = scenario
        self.wire = wire or Wire(seed)
        self.autopilot = autopilot or self._mock()
        self.shutter = FrameSchedule(rig.camera, rig.lens, 0.0, scenario.errors.stamp_s, seed)
        self.renderer = Renderer(scenario.field, rig, scenario.track, labels=scenario.oracle)
        self.logs: list[Path] = []  # one for each start of the flight

    def new_log(self) -> Path:
        scenario = self.scenario
        self.logs.append(open_log(scenario.rig, scenario.note, wet=scenario.wet, simulated=True))
        return self.logs[-1]

    def _mock(self) -> MockAutopilot:
        scenario, rig = self.scenario, self.scenario.true_rig
        sensors = Sensors(scenario.track, scenario.errors, scenario.seed)
        noise_s = scenario.errors.stamp_s
        mock = MockAutopilot(self.wire, rig.valve_setup(), sensors, seed=scenario.seed, stamp_noise_s=noise_s)
        mock.rc_us = [SWITCH_ON_US] * 18
        mock.tank_share = None if rig.vehicle.tank_battery is None else 1.0
        mock.set_armed(True)
        mock.set_mode(rig.limits.modes[0])
        return mock
