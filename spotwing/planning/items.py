"""A sortie as MAVLink's mission and fence items."""

import math

import numpy as np

from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Points
from edge.rig.schema import Rig
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem
from spotwing.planning.fences import Circle, Fence
from spotwing.planning.pattern import HOLD_S
from spotwing.planning.sorties import Trip

PX4_REACHED_M = 0.3  # its own acceptance radius is wider than the step to the next pass


def is_px4(rig: Rig) -> bool:
    return rig.valves.driver == "px4-actuator"


def mission_items(trip: Trip, frame: LocalFrame, rig: Rig) -> list[MissionItem]:
    home, *places = _places(trip.track[:-1], frame)
    height_m = 0.0 if rig.steered else rig.vehicle.height_m
    # ArduPilot follows its rangefinder in the terrain frame. PX4 has no such frame.
    follows = rig.vehicle.height_from == "rangefinder" and not rig.steered and not is_px4(rig)
    above = dialect.MAV_FRAME_GLOBAL_TERRAIN_ALT if follows else dialect.MAV_FRAME_GLOBAL_RELATIVE_ALT
    yaw = math.nan if is_px4(rig) else 0.0  # PX4 takes 0 for north, and ArduPilot ignores it
    stop = (HOLD_S, PX4_REACHED_M if is_px4(rig) and not rig.steered else 0.0, 0.0, yaw)
    speed = (1.0, rig.vehicle.speed_m_s, -1.0, 0.0)
    return [
        MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *home, frame=dialect.MAV_FRAME_GLOBAL),
        *([] if rig.steered else [MissionItem(dialect.MAV_CMD_NAV_TAKEOFF, *home, height_m, (0.0, 0.0, 0.0, yaw))]),
        MissionItem(dialect.MAV_CMD_DO_CHANGE_SPEED, parameters=speed, frame=dialect.MAV_FRAME_MISSION),
        *(MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *place, height_m, stop, above) for place in places),
        MissionItem(dialect.MAV_CMD_NAV_RETURN_TO_LAUNCH, frame=dialect.MAV_FRAME_MISSION),
    ]


def fence_items(fence: Fence, frame: LocalFrame) -> list[MissionItem]:
    """A vertex's first parameter is its polygon's number of vertices, and a circle's is its radius."""
    shapes = [(dialect.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION, fence.inclusion, float(len(fence.inclusion)))]
    for zone in fence.exclusions:
        if isinstance(zone, Circle):
            shapes.append(
                (dialect.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION, np.array([zone.centre]), round(zone.radius_m, 2))
            )
        else:
            shapes.append((dialect.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION, zone, float(len(zone))))
    places = iter(_places(np.concatenate([points for _, points, _ in shapes]), frame))
    return [
        MissionItem(command, *next(places), 0.0, (size, 0.0, 0.0, 0.0), dialect.MAV_FRAME_GLOBAL)
        for command, points, size in shapes
        for _ in points
    ]


def _places(points: Points, frame: LocalFrame) -> list[tuple[float, float]]:
    latitudes, longitudes = frame.to_degrees(points.real, points.imag)
    return list(zip(latitudes.round(8).tolist(), ((longitudes + 180) % 360 - 180).round(8).tolist(), strict=True))
