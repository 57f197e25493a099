"""A mission as QGroundControl's .plan and Mission Planner's .waypoints."""

import json
from pathlib import Path
from typing import Any

from edge.rig.schema import Rig
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem

ALTITUDE_MODES = {dialect.MAV_FRAME_GLOBAL_RELATIVE_ALT: 1, dialect.MAV_FRAME_GLOBAL_TERRAIN_ALT: 4}  # QGC's own


def write_mission(stem: Path, items: list[MissionItem], rig: Rig) -> None:
    lines = [
        "\t".join(map(str, (index, int(index == 0), item.frame, item.command, *_parameters(item), 1)))
        for index, item in enumerate(items)
    ]
    stem.with_suffix(".waypoints").write_text("\n".join(["QGC WPL 110", *lines, ""]))
    px4 = rig.valves.driver == "px4-actuator"
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "Spotwing",
        "mission": {
            "version": 2,
            "firmwareType": dialect.MAV_AUTOPILOT_PX4 if px4 else dialect.MAV_AUTOPILOT_ARDUPILOTMEGA,
            "vehicleType": dialect.MAV_TYPE_GROUND_ROVER if rig.steered else dialect.MAV_TYPE_QUADROTOR,
            "cruiseSpeed": rig.vehicle.speed_m_s,
            "hoverSpeed": rig.vehicle.speed_m_s,
            "globalPlanAltitudeMode": 0,  # each item has its own
            "plannedHomePosition": _parameters(items[0])[4:],
            "items": [_plan_item(index, item) for index, item in enumerate(items) if index],
        },
        "geoFence": {"version": 2, "polygons": [], "circles": []},
        "rallyPoints": {"version": 2, "points": []},
    }
    stem.with_suffix(".plan").write_text(json.dumps(plan, indent=2) + "\n")


def _parameters(item: MissionItem) -> list[float]:
    return [*item.parameters, round(item.latitude_deg, 8), round(item.longitude_deg, 8), item.altitude_m]


def _plan_item(index: int, item: MissionItem) -> dict[str, Any]:
    fields = {"type": "SimpleItem", "doJumpId": index, "command": item.command, "frame": item.frame}
    if item.frame in ALTITUDE_MODES:
        fields |= {"Altitude": item.altitude_m, "AltitudeMode": ALTITUDE_MODES[item.frame], "AMSLAltAboveTerrain": None}
    return fields | {"params": _parameters(item), "autoContinue": True}
