"""Missions as QGroundControl's .plan and Mission Planner's .waypoints, each with its geofence."""

from pathlib import Path
from typing import Any

import msgspec

from edge.errors import InputError
from edge.files import read_text
from edge.rig.schema import Rig
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem
from spotwing.planning.items import is_px4
from spotwing.planning.missions import FieldPlan, Sortie

ALTITUDE_MODES = {dialect.MAV_FRAME_GLOBAL_RELATIVE_ALT: 1, dialect.MAV_FRAME_GLOBAL_TERRAIN_ALT: 4}  # QGC's own
HEADER = "QGC WPL 110"
PATTERNS = ("mission*.plan", "mission*.waypoints", "mission*-fence.txt", "plan.html")


def mission_names(plan: FieldPlan) -> list[str]:
    count = len(plan.sorties)
    return [f"mission-{number:0{len(str(count))}}" if count > 1 else "mission" for number in range(1, count + 1)]


def write_missions(folder: Path, plan: FieldPlan, rig: Rig) -> None:
    for name, sortie in zip(mission_names(plan), plan.sorties, strict=True):
        (folder / f"{name}.waypoints").write_text(_table(sortie.items))
        (folder / f"{name}-fence.txt").write_text(_table(sortie.fence))
        (folder / f"{name}.plan").write_bytes(msgspec.json.format(msgspec.json.encode(_document(sortie, rig))) + b"\n")


def read_mission(path: Path) -> list[MissionItem]:
    """Read a .waypoints file."""
    header, *lines = read_text(path).strip().splitlines() or [""]
    try:
        rows = [[float(value) for value in line.split()] for line in lines if line.strip()]
        if header.strip() == HEADER:
            return [MissionItem(int(r[3]), r[8], r[9], r[10], (r[4], r[5], r[6], r[7]), int(r[2])) for r in rows]
    except (ValueError, IndexError):
        pass
    raise InputError(f"{path}: not a mission in the format {HEADER}.")


def _table(items: list[MissionItem]) -> str:
    lines = [
        "\t".join(map(str, (index, int(index == 0), item.frame, item.command, *_parameters(item), 1)))
        for index, item in enumerate(items)
    ]
    return "\n".join([HEADER, *lines, ""]).replace("nan", "NaN")  # as Mission Planner spells it


def _document(sortie: Sortie, rig: Rig) -> dict[str, Any]:
    """NaN is written as null, which is how QGroundControl stores it."""
    return {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "Spotwing",
        "mission": {
            "version": 2,
            "firmwareType": dialect.MAV_AUTOPILOT_PX4 if is_px4(rig) else dialect.MAV_AUTOPILOT_ARDUPILOTMEGA,
            "vehicleType": dialect.MAV_TYPE_GROUND_ROVER if rig.steered else dialect.MAV_TYPE_QUADROTOR,
            "cruiseSpeed": rig.vehicle.speed_m_s,
            "hoverSpeed": rig.vehicle.speed_m_s,
            "globalPlanAltitudeMode": 0,  # each item has its own
            "plannedHomePosition": _parameters(sortie.items[0])[4:],
            "items": [_plan_item(index, item) for index, item in enumerate(sortie.items) if index],
        },
        "geoFence": _geofence(sortie.fence),
        "rallyPoints": {"version": 2, "points": []},
    }


def _geofence(items: list[MissionItem]) -> dict[str, Any]:
    polygons, circles, at = [], [], 0
    while at < len(items):
        command, size = items[at].command, items[at].parameters[0]
        count = 1 if command == dialect.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION else int(size)
        places = [_parameters(item)[4:6] for item in items[at : at + count]]
        shape = {"version": 1, "inclusion": command == dialect.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION}
        if count == 1:
            circles.append({**shape, "circle": {"center": places[0], "radius": size}})
        else:
            polygons.append({**shape, "polygon": places})
        at += count
    return {"version": 2, "polygons": polygons, "circles": circles}


def _parameters(item: MissionItem) -> list[float]:
    return [*item.parameters, item.latitude_deg, item.longitude_deg, item.altitude_m]


def _plan_item(index: int, item: MissionItem) -> dict[str, Any]:
    fields = {"type": "SimpleItem", "doJumpId": index, "command": item.command, "frame": item.frame}
    if item.frame in ALTITUDE_MODES:
        fields |= {"Altitude": item.altitude_m, "AltitudeMode": ALTITUDE_MODES[item.frame], "AMSLAltAboveTerrain": None}
    return fields | {"params": _parameters(item), "autoContinue": True}
