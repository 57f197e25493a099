"""The missions for a simulator whose vehicle stands at a given place."""

import cmath
import dataclasses
import math
import tempfile
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem
from spotwing.planning.files import mission_names, read_mission, write_missions
from spotwing.planning.missions import plan_field
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.truth import TrueState, to_degrees

GENTLEST_M_S2 = 0.8  # of a stock copter's or rover's acceleration
SETTLE_S = 2.0


class Mission(NamedTuple):
    items: list[MissionItem]
    seconds: float  # that it should take


def planned_missions(scenario: Scenario, standing: TrueState) -> list[Mission]:
    """Plan the whole field from here, and read the sorties back from the files that `spotwing plan` would write."""
    home = _degrees(scenario, complex(standing.north_m, standing.east_m))
    plan = plan_field(scenario.rig, scenario.site, home, wanted=scenario.wanted)
    with tempfile.TemporaryDirectory(prefix="spotwing-") as folder:
        write_missions(Path(folder), plan, scenario.rig)
        return [
            Mission(read_mission(Path(folder) / f"{name}.waypoints"), sortie.seconds)
            for name, sortie in zip(mission_names(plan), plan.sorties, strict=True)
        ]


def strip_ahead(scenario: Scenario, standing: TrueState) -> tuple[Scenario, Mission]:
    """Move a strip to lie ahead of the vehicle, and plan one pass along it."""
    rig, boom = scenario.rig, scenario.rig.boom
    here, ahead = complex(standing.north_m, standing.east_m), cmath.rect(1, standing.yaw_rad)
    speed_m_s, height_m = rig.vehicle.speed_m_s, 0.0 if rig.steered else rig.vehicle.height_m
    run_up_m = speed_m_s**2 / (2 * GENTLEST_M_S2) + speed_m_s * SETTLE_S + 5.0
    start = here + ahead * complex(run_up_m, (boom.left_m + boom.right_m) / 2)
    start += complex(boom.drift_north_m, boom.drift_east_m)
    field = dataclasses.replace(scenario.field, heading_rad=standing.yaw_rad, north_m=start.real, east_m=start.imag)
    length_m = field.length_m + 2 * run_up_m
    home, end = _degrees(scenario, here), _degrees(scenario, here + ahead * length_m)
    forward = (0.0, 0.0, 0.0, math.nan if rig.valve_setup().firmware == "px4" else 0.0)  # to PX4, a yaw of 0 is north
    items = [
        MissionItem(dialect.MAV_CMD_DO_CHANGE_SPEED, parameters=(1, speed_m_s, -1, 0), frame=dialect.MAV_FRAME_MISSION),
        MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *end, height_m, forward),
    ]
    if not rig.steered:
        take_off = MissionItem(dialect.MAV_CMD_NAV_TAKEOFF, *home, height_m, forward)
        items = [take_off, *items, MissionItem(dialect.MAV_CMD_NAV_LAND, *end, 0.0, forward)]
    mission = Mission([MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *home), *items], length_m / speed_m_s)
    return dataclasses.replace(scenario, field=field), mission


def _degrees(scenario: Scenario, place: complex) -> tuple[float, float]:
    latitude_deg, longitude_deg = to_degrees(scenario.origin, place)
    return float(latitude_deg), float(longitude_deg)
