"""Flight mode numbers and their names."""

from typing import Literal

Vehicle = Literal["copter", "rover"]
Firmware = Literal["ardupilot", "px4"]

_COPTER = {
    "STABILIZE": 0, "ACRO": 1, "ALT_HOLD": 2, "AUTO": 3, "GUIDED": 4, "LOITER": 5, "RTL": 6, "CIRCLE": 7, "LAND": 9,
    "DRIFT": 11, "SPORT": 13, "FLIP": 14, "AUTOTUNE": 15, "POSHOLD": 16, "BRAKE": 17, "THROW": 18, "AVOID_ADSB": 19,
    "GUIDED_NOGPS": 20, "SMART_RTL": 21, "FLOWHOLD": 22, "FOLLOW": 23, "ZIGZAG": 24, "SYSTEMID": 25,
    "AUTOROTATE": 26, "AUTO_RTL": 27, "TURTLE": 28,
}  # fmt: skip
_ROVER = {
    "MANUAL": 0, "ACRO": 1, "STEERING": 3, "HOLD": 4, "LOITER": 5, "FOLLOW": 6, "SIMPLE": 7, "DOCK": 8, "CIRCLE": 9,
    "AUTO": 10, "RTL": 11, "SMART_RTL": 12, "GUIDED": 15, "INITIALISING": 16,
}  # fmt: skip
# PX4 packs a sub-mode and a main mode into the top two bytes. Its Mission mode takes ArduPilot's name, AUTO.
_PX4 = {
    name: sub << 24 | main << 16
    for name, (main, sub) in {
        "MANUAL": (1, 0), "ALTCTL": (2, 0), "POSCTL": (3, 0), "TAKEOFF": (4, 2), "LOITER": (4, 3), "AUTO": (4, 4),
        "RTL": (4, 5), "LAND": (4, 6), "ACRO": (5, 0), "OFFBOARD": (6, 0), "STABILIZED": (7, 0),
    }.items()
}  # fmt: skip


def mode_numbers(vehicle: Vehicle, firmware: Firmware = "ardupilot") -> dict[str, int]:
    """Return the heartbeat's `custom_mode` for each mode name."""
    if firmware == "px4":
        return _PX4
    return _ROVER if vehicle == "rover" else _COPTER


def mode_names(vehicle: Vehicle, firmware: Firmware = "ardupilot") -> tuple[str, ...]:
    return tuple(mode_numbers(vehicle, firmware))


def mode_name(number: int, vehicle: Vehicle | None, firmware: Firmware | None) -> str:
    """Name a heartbeat's mode. An unknown one gets a name that no rig can allow."""
    if vehicle and firmware:
        for name, known in mode_numbers(vehicle, firmware).items():
            if known == number:
                return name
    return f"mode {number}"
