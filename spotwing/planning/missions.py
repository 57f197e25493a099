"""From a prescription to missions. They only steer: the flight opens the valves, under leases."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from shapely.ops import nearest_points

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Points
from edge.ground.zones.permitted import Zones
from edge.rig.schema import Rig
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem
from spotwing.maps.prescription import PrescriptionGrid
from spotwing.planning.passes import plan_passes, points_inside, weed_points
from spotwing.planning.routes import Router, in_flying_order

MOST_WAYPOINTS = 600  # ArduPilot stores about 650 on common boards
CLEARANCE_M = 0.3
FARTHEST_HOME_M = 2000.0
STOP_S = 1.0  # at each waypoint; without a stop, a copter rounds the corner by metres


class Mission(NamedTuple):
    items: list[MissionItem]  # the first is home
    length_m: float


def plan_missions(
    orders: PrescriptionGrid, zones: Zones, rig: Rig, home: tuple[float, float] | None
) -> tuple[list[Mission], float]:
    """Return missions for each separate piece of the field, and the share of the prescription that they go over."""
    free = shapely.difference(zones.field, zones.no_spray or shapely.Polygon())
    missions, covered = [], 0.0
    rooms = free.buffer(-1.5 * CLEARANCE_M, join_style="mitre").simplify(CLEARANCE_M / 2)
    wanted = weed_points(orders, rig)
    for room in shapely.get_parts(rooms):
        weeds = points_inside(room.buffer(2 * CLEARANCE_M), wanted)
        if weeds.size:
            passes, share = plan_passes(weeds, orders.cell_m, rig, room)
            covered += share * len(weeds) / len(wanted)
            if passes.size:
                start = passes[0, 0] if home is None else _entry(room, complex(*orders.local_frame.to_metres(*home)))
                for path in _paths(in_flying_order(passes, start), Router(room), None if home is None else start):
                    missions.append(
                        Mission(_items(path, orders.local_frame, rig, home), float(np.abs(np.diff(path)).sum()))
                    )
    return missions, min(covered, 1.0)


def _entry(room: shapely.Polygon, home: complex) -> complex:
    point = nearest_points(room, shapely.Point(home.imag, home.real))[0]
    if (away_m := abs(complex(point.y, point.x) - home)) > FARTHEST_HOME_M:
        raise InputError(f"--home: lies {away_m / 1000:.0f} km from the field. Give latitude first, then longitude.")
    return complex(point.y, point.x)


def _paths(passes: Points, router: Router, entry: complex | None) -> Iterator[Points]:
    """Yield round trips, each from the entry or else from its own first pass."""
    path: list[complex] = []
    for start, end in passes.tolist():
        if len(path) >= MOST_WAYPOINTS:
            yield _closed(path, router)
            path = []
        path = path or [start if entry is None else entry]
        path += [*router.between(path[-1], start), start, end]
    yield _closed(path, router)


def _closed(path: list[complex], router: Router) -> Points:
    points = np.array([*path, *router.between(path[-1], path[0]), path[0]])
    return points[np.r_[True, np.abs(np.diff(points)) > 0.01]]


def _items(path: Points, local_frame: LocalFrame, rig: Rig, home: tuple[float, float] | None) -> list[MissionItem]:
    latitudes, longitudes = local_frame.to_degrees(path.real, path.imag)
    places = list(zip(latitudes.tolist(), ((longitudes + 180) % 360 - 180).tolist(), strict=True))
    vehicle, home = rig.vehicle, home or places[0]
    height_m = 0.0 if rig.steered else vehicle.height_m
    # ArduPilot follows its rangefinder in the terrain frame. PX4 has no such frame.
    follows = vehicle.height_from == "rangefinder" and not rig.steered and rig.valves.driver != "px4-actuator"
    frame = dialect.MAV_FRAME_GLOBAL_TERRAIN_ALT if follows else dialect.MAV_FRAME_GLOBAL_RELATIVE_ALT
    stop = (STOP_S, 0.0, 0.0, 0.0)
    return [
        MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *home, frame=dialect.MAV_FRAME_GLOBAL),
        *([] if rig.steered else [MissionItem(dialect.MAV_CMD_NAV_TAKEOFF, *home, height_m)]),
        MissionItem(
            dialect.MAV_CMD_DO_CHANGE_SPEED, parameters=(1, vehicle.speed_m_s, -1, 0), frame=dialect.MAV_FRAME_MISSION
        ),
        *(MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *place, height_m, stop, frame) for place in places),
        MissionItem(dialect.MAV_CMD_NAV_RETURN_TO_LAUNCH, frame=dialect.MAV_FRAME_MISSION),
    ]
