"""The telemetry to ask for. An autopilot sends none unasked, and a reboot or a ground station undoes the asking."""

from collections import Counter
from collections.abc import Mapping

from firmware_bridge.outputs import ValveSetup

RATES_HZ = {
    "ATTITUDE": 50.0,
    "GLOBAL_POSITION_INT": 50.0,
    "SERVO_OUTPUT_RAW": 50.0,
    "DISTANCE_SENSOR": 20.0,  # Copter reads its rangefinder no faster
    "HEARTBEAT": 10.0,  # the only news of a failsafe or of disarming
    "GPS_RAW_INT": 20.0,  # so that the fixes of a 5 Hz receiver are never heard more than 250 ms apart
    "RC_CHANNELS": 10.0,
    "SYSTEM_TIME": 10.3,  # out of step with a 50 Hz reader, so that some readings barely wait and bound the clock well
}
POSE_STREAMS = ("ATTITUDE", "GLOBAL_POSITION_INT")

_COUNTING_S = 1.0
_ASK_AGAIN_BELOW = 0.7


def wanted_rates(setup: ValveSetup, tank: bool) -> dict[str, float]:
    estimator = "ESTIMATOR_STATUS" if setup.firmware == "px4" else "EKF_STATUS_REPORT"
    return RATES_HZ | {estimator: 10.0} | ({"BATTERY_STATUS": 4.0} if tank else {})


class Streams:
    def __init__(self, wanted_hz: Mapping[str, float]) -> None:
        self.wanted_hz = dict(wanted_hz)
        self.measured_hz: dict[str, float] = {}
        self.counts: Counter[str] = Counter()
        self._since_s: float | None = None

    def restart(self) -> None:
        self._since_s = None

    def to_request(self, now_s: float) -> list[str]:
        """Return the messages to ask for now: all at the start, then each that comes too slowly."""
        if self._since_s is None:
            self.measured_hz = {}
        elif now_s - self._since_s >= _COUNTING_S:
            self.measured_hz = {name: self.counts[name] / (now_s - self._since_s) for name in self.wanted_hz}
        else:
            return []
        self._since_s = now_s
        self.counts.clear()
        return [name for name, hz in self.wanted_hz.items() if self.measured_hz.get(name, 0.0) < _ASK_AGAIN_BELOW * hz]

    def starved(self) -> str | None:
        """Return the pose stream that arrives at less than half its rate, if any does."""
        for name in POSE_STREAMS:
            if name in self.measured_hz and self.measured_hz[name] < self.wanted_hz[name] / 2:
                return name
        return None
