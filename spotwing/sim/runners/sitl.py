"""Flies a scenario as whole missions of the autopilot's own simulator, and scores the outputs that it gave."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from edge.errors import InputError
from edge.preflight.checks import check_vehicle
from edge.rig.site import Site
from edge.vision.model import Resources
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.mission import upload_mission
from firmware_bridge.link.transport import open_transport
from spotwing.sim.autopilot import Wire, pilot
from spotwing.sim.autopilot.sitl import Sitl
from spotwing.sim.faults import FAULTS, Fault, Injector
from spotwing.sim.runners.flight import RELAY_S, Outcome, Progress, run_until, running_apart, score_apart
from spotwing.sim.runners.session import in_scratch
from spotwing.sim.runners.sitl_missions import Mission, planned_missions, strip_ahead
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.truth import TrueState
from spotwing.sim.world.world import World

if TYPE_CHECKING:
    from spotwing.sim.runners.processes import ProcessFlight

MOCK_ONLY = ("gps-loss", "clock-jump", "autopilot-reboot")
FARTHEST_M = 2000.0  # from the scenario's origin, whose north the simulated ground shares
# With its stock gains the rover strays up to 0.2 m from a field that is only as wide as the boom.
ROVER_STEERING = {"PSC_POS_P": 2.0, "PSC_VEL_P": 2.0}
# SIH's armed gyroscope is nine times as noisy as PX4's estimator expects, and its drag is over twice ArduCopter's.
# Untuned, it strays 0.5 m from its line and is slow to reach its speed.
SIH_TUNING = {
    "EKF2_GYR_NOISE": 0.1,
    "EKF2_ACC_NOISE": 1.0,
    "EKF2_MAG_TYPE": 1,
    "MPC_XY_P": 2.0,
    "MPC_XY_VEL_P_ACC": 2.5,
    "MPC_XY_VEL_I_ACC": 0.8,
}
SPARE_S = 90.0  # for taking off, landing and any fault

Say = Callable[[str], None]


def simulate_linked(
    scenario: Scenario,
    url: str,
    resources: Resources,
    *,
    fault: Fault | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
    say: Say = lambda _: None,
) -> Outcome:
    """Replace the mission of the vehicle at `url`, arm it and fly. A strip is first laid out ahead of it."""
    if any(fault is FAULTS[name] for name in MOCK_ONLY):
        raise InputError(f"--fault: {', '.join(MOCK_ONLY)} can only be done to the mock autopilot. Leave out --link.")
    if scenario.rig.field.prescription:
        raise InputError("--link: flies with a camera, not a prescription. Leave it out.")
    if "AUTO" not in scenario.rig.limits.modes:
        raise InputError("--link: flies a mission, but AUTO is not among limits.modes. Add it.")
    # SITL has no pilot to hold a switch, and no tank.
    rig = scenario.rig
    rig = replace(rig, limits=replace(rig.limits, rc_channel=0), vehicle=replace(rig.vehicle, tank_battery=None))
    scenario = dataclasses.replace(scenario, rig=rig)
    return in_scratch(scenario, lambda moved: _fly(moved, url, resources, fault, progress, say), out)


def _fly(
    scenario: Scenario, url: str, resources: Resources, fault: Fault | None, progress: Progress | None, say: Say
) -> Outcome:
    rig, wire, zero_s = scenario.rig, Wire(scenario.seed), time.monotonic()
    relays: list[Callable[[float], None]] = []

    def tick() -> float:
        time.sleep(RELAY_S)
        for relay in relays:
            relay(wire.now_s)
        return time.monotonic() - zero_s

    with closing(open_transport(url)) as transport:
        standing_m = rig.vehicle.height_m if rig.steered else 0.0
        sitl = Sitl(transport, rig.valve_setup(), wire, scenario.origin, standing_m)
        conversation = Conversation(sitl.output_tap, tick)
        standing = _standing(sitl, conversation, scenario, url, say)
        if scenario.missions:
            missions = planned_missions(scenario, standing)
        else:
            scenario, mission = strip_ahead(scenario, standing)
            missions = [mission]
        tuning = SIH_TUNING if sitl.output_tap.setup.firmware == "px4" else ROVER_STEERING if rig.steered else {}
        for name, gain in tuning.items():
            conversation.set_parameter(name, gain)
        world = World(dataclasses.replace(scenario, track=sitl.track, refills_s=()), sitl, wire)
        wire.cut(0.0)  # what was sent before there was a flight to hear it
        with running_apart(world, resources, zero_s) as flight:
            relays.append(flight.step)
            sorties = _Sorties(world, sitl, flight, conversation, fault, progress)
            for number, mission in enumerate(missions, start=1):
                sorties.start(mission)
                say(f"Armed; flying {f'sortie {number} of {len(missions)}' if missions[1:] else 'the mission'}.")
                if scenario.missions:
                    sorties.fly_field(sum(each.seconds for each in missions))
                else:
                    sorties.fly_strip()
    return score_apart(world, flight, sorties.injector, sorties.landed_s)


class _Sorties:
    """Flies missions in turn, and notes in the world's scenario when the boom was over the field."""

    def __init__(
        self,
        world: World,
        sitl: Sitl,
        flight: "ProcessFlight",
        conversation: Conversation,
        fault: Fault | None,
        progress: Progress | None,
    ) -> None:
        self.injector: Injector | None = None
        self.landed_s = 0.0
        self._world, self._sitl, self._flight, self._conversation = world, sitl, flight, conversation
        self._fault, self._progress = fault, progress
        self._limit_s, self._last_item = 0.0, 0

    def start(self, mission: Mission) -> None:
        self._conversation.wait(0.1)  # its clock has stood still since it was last used
        upload_mission(self._conversation, mission.items)
        self._sitl.reached, self._last_item = 0, len(mission.items) - 1
        pilot.start_mission(self._conversation)
        self._limit_s = self._flight.now_s() + SPARE_S + 2 * mission.seconds

    def fly_strip(self) -> None:
        scenario = self._world.scenario
        length_m = scenario.field.length_m
        start_s = self._fly_to(0.0)
        self._enter_field(start_s, length_m / scenario.rig.vehicle.speed_m_s)
        self._note(over_field_s=(start_s, self._fly_to(length_m)))
        self._finish()

    def fly_field(self, field_s: float) -> None:
        if self.landed_s:
            self._note(refills_s=(*self._world.scenario.refills_s, (self.landed_s, self._flight.now_s())))
        else:
            self._enter_field(self._flight.now_s(), field_s)
        self._finish()
        self._note(over_field_s=(self._world.scenario.over_field_s[0], self.landed_s))

    def _enter_field(self, now_s: float, field_s: float) -> None:
        self._note(over_field_s=(now_s, now_s + field_s))
        self.injector = self._fault and Injector(self._fault, self._world, self._flight)

    def _finish(self) -> None:
        sitl = self._sitl
        self.landed_s = self._fly_until(lambda: sitl.reached == self._last_item or not sitl.output_tap.status.armed)
        pilot.disarm(self._conversation)

    def _fly_to(self, along_m: float) -> float:
        output_tap = self._sitl.output_tap
        now_s = self._fly_until(lambda: _boom_along_m(self._world) >= along_m or not output_tap.status.armed)
        if not output_tap.status.armed:
            raise InputError("--link: the simulator disarmed before the strip's end. Read its log, and start it again.")
        return now_s

    def _fly_until(self, done: Callable[[], object]) -> float:
        now_s = run_until(
            lambda now_s: done() or now_s > self._limit_s, self._world, self._flight, self.injector, self._progress
        )
        if not done():
            raise InputError("--link: the mission did not finish in time. Start the simulator again.")
        return now_s

    def _note(self, **changes: Any) -> None:
        self._world.scenario = dataclasses.replace(self._world.scenario, **changes)


def _standing(sitl: Sitl, conversation: Conversation, scenario: Scenario, url: str, say: Say) -> TrueState:
    """Return where the vehicle stands, once it is known to be a simulator that is fit to fly."""
    conversation.connect(15.0)
    pilot.require_simulator(conversation)
    if sitl.output_tap.status.armed:
        raise InputError(f"{url}: the simulator is armed. Let it land and disarm, or start it again.")
    say("Waiting for the simulator's position estimate.")
    pilot.wait_for_position(conversation)
    setup, readiness = check_vehicle(conversation, scenario.rig, Site())
    if failed := [check for check in (*setup, *readiness) if not check.passed]:
        raise InputError("\n".join(f"{url}: {check.name}: {check.found} {check.fix}" for check in failed))
    if not sitl.track.entries:
        raise InputError(f"{url}: the simulator does not send its true state. Use ArduPilot 4.6, or PX4's SIH.")
    state, (latitude_deg, longitude_deg, _) = sitl.track.entries[-1][1], scenario.origin
    if abs(complex(state.north_m, state.east_m)) > FARTHEST_M:
        raise InputError(
            f"{url}: the vehicle is far from the simulated ground. Start it at {latitude_deg:.6f},{longitude_deg:.6f}."
        )
    return state


def _boom_along_m(world: World) -> float:
    scenario = world.scenario
    state, field = scenario.track(world.wire.now_s), scenario.field
    rows, _ = field.to_pixels(state.north_m, state.east_m)
    return (field.length_px - rows) * field.gsd_m + scenario.rig.boom.forward_m
