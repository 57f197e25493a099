"""Flies a scenario as a whole mission of the autopilot's own simulator, and scores the outputs that it really gave."""

import cmath
import dataclasses
import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pymap3d
from msgspec.structs import replace

from edge.errors import InputError
from edge.preflight.checks import check_vehicle
from edge.rig.schema import Rig
from edge.rig.site import Site
from edge.vision.model import Resources
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem, upload_mission
from firmware_bridge.link.transport import open_transport
from spotwing.sim.autopilot import Wire, pilot
from spotwing.sim.autopilot.sitl import Sitl
from spotwing.sim.faults import FAULTS, Fault, Injector
from spotwing.sim.runners.flight import RELAY_S, Outcome, Progress, run_until, running_apart, score_apart
from spotwing.sim.runners.session import in_scratch
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.truth import HOME, TrueState
from spotwing.sim.world.world import World

MOCK_ONLY = ("gps-loss", "clock-jump", "autopilot-reboot")
FARTHEST_M = 2000.0  # from HOME, whose north the simulated ground shares
GENTLEST_M_S2 = 0.8  # of a stock copter's or rover's acceleration
SETTLE_S = 2.0
# With its stock gains the rover strays up to 0.2 m from a field that is only as wide as the boom.
ROVER_STEERING = {"PSC_POS_P": 2.0, "PSC_VEL_P": 2.0}
# SIH's armed gyroscope is nine times as noisy as PX4's estimator expects, and its drag is over twice ArduCopter's.
# Untuned, it strays 0.5 m from its line and is slow to reach its speed.
SIH_TUNING = {"EKF2_GYR_NOISE": 0.1, "EKF2_ACC_NOISE": 1.0, "EKF2_MAG_TYPE": 1, "MPC_XY_VEL_I_ACC": 1.0}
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
    """Lay the field out ahead of the vehicle at `url`, replace its mission, arm it and fly."""
    if any(fault is FAULTS[name] for name in MOCK_ONLY):
        raise InputError(f"--fault: {', '.join(MOCK_ONLY)} can only be done to the mock autopilot. Leave out --link.")
    if scenario.given_site is not None:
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
        sitl = Sitl(transport, rig.valve_setup(), wire, rig.vehicle.height_m if rig.steered else 0.0)
        conversation = Conversation(sitl.output_tap, tick)
        scenario, mission = _laid_out(scenario, _standing(sitl, conversation, rig, url, say))
        upload_mission(conversation, mission)
        tuning = SIH_TUNING if sitl.output_tap.setup.firmware == "px4" else ROVER_STEERING if rig.steered else {}
        for name, gain in tuning.items():
            conversation.set_parameter(name, gain)
        world = World(dataclasses.replace(scenario, track=sitl.track), sitl, wire)
        wire.cut(0.0)  # what was sent before there was a flight to hear it
        with running_apart(world, resources, zero_s) as flight:
            relays.append(flight.step)
            pilot.start_mission(conversation)
            say("Armed; flying the mission.")
            length_m, speed_m_s = scenario.field.length_m, rig.vehicle.speed_m_s
            limit_s = flight.now_s() + SPARE_S + 2 * (length_m + 2 * _run_up_m(speed_m_s)) / speed_m_s

            def fly_until(done: Callable[[], object], injector: Injector | None = None) -> float:
                now_s = run_until(lambda now_s: done() or now_s > limit_s, world, flight, injector, progress)
                if not done():
                    raise InputError(f"{url}: the mission did not finish in time. Start the simulator again.")
                return now_s

            start_s = fly_until(lambda: _boom_along_m(world) >= 0)
            world.scenario = dataclasses.replace(world.scenario, over_field_s=(start_s, start_s + length_m / speed_m_s))
            injector = fault and Injector(fault, world, flight)
            left_s = fly_until(lambda: _boom_along_m(world) >= length_m, injector)
            world.scenario = dataclasses.replace(world.scenario, over_field_s=(start_s, left_s))
            end_s = fly_until(lambda: sitl.reached == len(mission) - 1 or not sitl.output_tap.status.armed, injector)
            pilot.disarm(conversation)
    return score_apart(world, flight, injector, end_s)


def _standing(sitl: Sitl, conversation: Conversation, rig: Rig, url: str, say: Say) -> TrueState:
    """Return where the vehicle stands, once it is known to be a simulator that is fit to fly."""
    conversation.connect(15.0)
    pilot.require_simulator(conversation)
    if sitl.output_tap.status.armed:
        raise InputError(f"{url}: the simulator is armed. Let it land and disarm, or start it again.")
    say("Waiting for the simulator's position estimate.")
    pilot.wait_for_position(conversation)
    setup, readiness = check_vehicle(conversation, rig, Site())
    if failed := [check for check in (*setup, *readiness) if not check.passed]:
        raise InputError("\n".join(f"{url}: {check.name}: {check.found} {check.fix}" for check in failed))
    if not sitl.track.entries:
        raise InputError(f"{url}: the simulator does not send its true state. Use ArduPilot 4.6, or PX4's SIH.")
    state = sitl.track.entries[-1][1]
    if abs(complex(state.north_m, state.east_m)) > FARTHEST_M:
        raise InputError(f"{url}: the vehicle is far from the simulated ground. Start it at {HOME[0]},{HOME[1]}.")
    return state


def _run_up_m(speed_m_s: float) -> float:
    return speed_m_s**2 / (2 * GENTLEST_M_S2) + speed_m_s * SETTLE_S + 5.0


def _laid_out(scenario: Scenario, standing: TrueState) -> tuple[Scenario, list[MissionItem]]:
    """Move the field to lie ahead of the vehicle, and plan one pass along it."""
    rig, boom = scenario.rig, scenario.rig.boom
    here, ahead = complex(standing.north_m, standing.east_m), cmath.rect(1, standing.yaw_rad)
    speed_m_s, height_m = rig.vehicle.speed_m_s, rig.vehicle.height_m
    start = here + ahead * complex(_run_up_m(speed_m_s), (boom.left_m + boom.right_m) / 2)
    start += complex(boom.drift_north_m, boom.drift_east_m)
    field = dataclasses.replace(scenario.field, heading_rad=standing.yaw_rad, north_m=start.real, east_m=start.imag)
    end = here + ahead * (field.length_m + 2 * _run_up_m(speed_m_s))
    px4 = rig.valve_setup().firmware == "px4"
    ahead_facing = (0.0, 0.0, 0.0, math.nan if px4 else 0.0)
    across = [
        MissionItem(dialect.MAV_CMD_DO_CHANGE_SPEED, parameters=(1, speed_m_s, -1, 0), frame=dialect.MAV_FRAME_MISSION),
        MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *_degrees(end), 0.0 if rig.steered else height_m, ahead_facing),
    ]
    if not rig.steered:
        take_off = MissionItem(dialect.MAV_CMD_NAV_TAKEOFF, *_degrees(here), height_m, ahead_facing)
        across = [take_off, *across, MissionItem(dialect.MAV_CMD_NAV_LAND, *_degrees(end), 0.0, ahead_facing)]
    return dataclasses.replace(scenario, field=field), [MissionItem(dialect.MAV_CMD_NAV_WAYPOINT), *across]


def _degrees(place: complex) -> tuple[float, float]:
    latitude_deg, longitude_deg, _ = map(float, pymap3d.ned2geodetic(place.real, place.imag, 0.0, *HOME))
    return latitude_deg, longitude_deg


def _boom_along_m(world: World) -> float:
    scenario = world.scenario
    state, field = scenario.track(world.wire.now_s), scenario.field
    rows, _ = field.to_pixels(state.north_m, state.east_m)
    return (field.length_px - rows) * field.gsd_m + scenario.rig.boom.forward_m
