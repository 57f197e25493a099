"""Everything around the flight: the autopilot, the wire to it and the camera."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge.flight.startup import open_log
from edge.vision.evidence import Region
from spotwing.sim.autopilot import Edge, MockAutopilot, Wire
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.camera import FrameSchedule
from spotwing.sim.world.rendering import Renderer
from spotwing.sim.world.tanks import Tanks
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
        self.renderer = Renderer(scenario.field, rig, scenario.track)
        self.label_renderer = Renderer(scenario.field, rig, scenario.track, labels=True)
        self.logs: list[Path] = []  # one for each start of the flight
        self._tanks, self._stepped_s, self._refilling = Tanks(rig), 0.0, False

    def step(self, now_s: float) -> None:
        """Run the autopilot. The mock is disarmed between sorties, while its tanks are filled."""
        mock = self.autopilot
        mock.step(now_s)
        if not isinstance(mock, MockAutopilot):
            return
        refilling = any(from_s <= now_s < until_s for from_s, until_s in self.scenario.refills_s)
        if refilling != self._refilling:
            self._tanks, self._refilling = Tanks(self.scenario.true_rig), refilling
            mock.set_armed(not refilling)
        if mock.tank_share is not None:
            for output in mock.open_outputs():
                self._tanks.drain(output, now_s - self._stepped_s)
            mock.tank_share, self._stepped_s = self._tanks.lowest_share, now_s

    def render(self, exposed_s: float, region: Region, labels: bool) -> NDArray[np.uint8]:
        return (self.label_renderer if labels else self.renderer).render(exposed_s, region)

    def new_log(self) -> Path:
        scenario = self.scenario
        self.logs.append(open_log(scenario.rig, scenario.note, wet=scenario.wet, simulated=True))
        return self.logs[-1]

    def _mock(self) -> MockAutopilot:
        scenario, rig = self.scenario, self.scenario.true_rig
        sensors = Sensors(scenario.track, scenario.errors, scenario.seed, scenario.conditions, scenario.origin)
        noise_s = scenario.errors.stamp_s
        mock = MockAutopilot(self.wire, rig.valve_setup(), sensors, seed=scenario.seed, stamp_noise_s=noise_s)
        mock.gps_fix, mock.gps_accuracy_m = scenario.conditions.fix_type, scenario.conditions.reported_accuracy_m
        mock.rc_us = [SWITCH_ON_US] * 18
        mock.tank_share = None if rig.vehicle.tank_battery is None else 1.0
        mock.set_armed(True)
        mock.set_mode(rig.limits.modes[0])
        return mock
