"""Flight mode numbers and their names."""

from typing import Literal

from firmware_bridge.link.mavlink import dialect

Vehicle = Literal["copter", "rover"]
Firmware = Literal["ardupilot", "px4"]

_ARDUPILOT = {
    vehicle: {
        entry.name.removeprefix(f"{enum}_"): number
        for number, entry in dialect.enums[enum].items()
        if not entry.name.endswith("_ENUM_END")
    }
    for vehicle, enum in (("copter", "COPTER_MODE"), ("rover", "ROVER_MODE"))
}
# PX4 packs a sub-mode and a main mode into the top two bytes. Its Mission mode takes ArduPilot's name, AUTO.
# pymavlink has this table only in `mavutil`, whose import takes 90 ms and loads a second, MAVLink 1 dialect.
_PX4 = {
    name: sub << 24 | main << 16
    for name, (main, sub) in {
        "MANUAL": (1, 0), "ALTCTL": (2, 0), "POSCTL": (3, 0), "TAKEOFF": (4, 2), "LOITER": (4, 3), "AUTO": (4, 4),
        "RTL": (4, 5), "LAND": (4, 6), "ACRO": (5, 0), "OFFBOARD": (6, 0), "STABILIZED": (7, 0),
    }.items()
}  # fmt: skip


def mode_numbers(vehicle: Vehicle, firmware: Firmware = "ardupilot") -> dict[str, int]:
    """Return the heartbeat's `custom_mode` for each mode name."""
    return _PX4 if firmware == "px4" else _ARDUPILOT[vehicle]


def mode_names(vehicle: Vehicle, firmware: Firmware = "ardupilot") -> tuple[str, ...]:
    return tuple(mode_numbers(vehicle, firmware))


def mode_name(number: int, vehicle: Vehicle | None, firmware: Firmware | None) -> str:
    """Name a heartbeat's mode. An unknown one gets a name that no rig can allow."""
    if vehicle and firmware:
        for name, known in mode_numbers(vehicle, firmware).items():
            if known == number:
                return name
    return f"mode {number}"
