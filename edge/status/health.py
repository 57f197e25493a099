"""How hot the computer is, and whether it is being slowed down, from what Linux tells."""

from pathlib import Path

SYS = Path("/sys")
PI_FLAGS = {0x1: "low voltage", 0x2: "frequency capped", 0x4: "throttled", 0x8: "soft temperature limit"}
SLOWING = ("cpufreq", "devfreq", "processor")  # cooling devices that are not fans


def temperature_c(root: Path = SYS) -> float | None:
    """Return the hottest sensor's reading, or None where there is none."""
    readings = [_text(path) for path in root.glob("class/thermal/thermal_zone*/temp")]
    return max((int(reading) / 1000 for reading in readings if reading.isdecimal()), default=None)


def throttling(root: Path = SYS) -> list[str] | None:
    """Return why the computer is slowed now; empty if it is not, and None if it does not say."""
    causes: dict[str, bool] = {}
    for path in root.glob("devices/platform/soc*/soc*:firmware/get_throttled"):
        if flags := _text(path):
            causes |= {cause: bool(int(flags, 16) & bit) for bit, cause in PI_FLAGS.items()}
    for sensor in root.glob("class/hwmon/hwmon*"):
        if _text(sensor / "name") == "rpi_volt":
            causes["low voltage"] = causes.get("low voltage", False) or _text(sensor / "in0_lcrit_alarm") == "1"
    for device in root.glob("class/thermal/cooling_device*"):
        if any(word in _text(device / "type").lower() for word in SLOWING):
            causes["too hot"] = causes.get("too hot", False) or _text(device / "cur_state") not in ("0", "")
    return [cause for cause, present in causes.items() if present] if causes else None


def _text(path: Path) -> str:
    try:
        with path.open("rb", buffering=0) as file:
            return (file.read(64) or b"").decode().strip()  # a Jetson's sleeping sensor gives None
    except OSError:
        return ""
