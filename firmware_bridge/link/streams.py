"""The telemetry to ask for. An autopilot sends none unasked, and a reboot or a ground station undoes the asking."""

from collections import Counter
from collections.abc import Mapping

from firmware_bridge.modes import Firmware

REPORT_HZ = 50.0
POSE_STREAMS = ("ATTITUDE", "GLOBAL_POSITION_INT")

_RATES_HZ = {
    "ATTITUDE": 50.0,
    "GLOBAL_POSITION_INT": 50.0,
    "SERVO_OUTPUT_RAW": REPORT_HZ,
    "DISTANCE_SENSOR": 20.0,  # Copter reads its rangefinder no faster
    "GPS2_RAW": 20.0,  # before the first receiver's, which must never be taken for the only one
    "GPS_RAW_INT": 20.0,  # so that the fixes of a 5 Hz receiver are never heard more than 250 ms apart
    "RC_CHANNELS": 10.0,
    "SYSTEM_TIME": 10.3,  # out of step with a 50 Hz reader, so that some readings barely wait and bound the clock well
}
_OWN_RATES_HZ = {
    # The heartbeat is the only news of a failsafe or of disarming. PX4's cannot be streamed, so it is polled.
    "ardupilot": {"HEARTBEAT": 10.0, "EKF_STATUS_REPORT": 10.0, "WIND": 2.0},
    "px4": {"ESTIMATOR_STATUS": 10.0, "WIND_COV": 2.0},
}
_PX4_FIXES_HZ = 5.0  # it sends each fix once, whatever was asked

_COUNTING_S = 1.0
_ASK_AGAIN_BELOW = 0.7
_EAGER_ROUNDS = 3
_RATE_ADVICE = {
    "ardupilot": "Raise the baud rate, check the cable, and stop any ground station from setting rates on this link.",
    "px4": "Set this link's MAV_n_RATE to 0, since PX4 keeps under that cap. Only then raise the baud rate.",
}


class Streams:
    def __init__(self, firmware: Firmware, tank: bool, rates_hz: Mapping[str, float]) -> None:
        self.wanted_hz = (
            _RATES_HZ | _OWN_RATES_HZ[firmware] | ({"BATTERY_STATUS": 4.0} if tank else {}) | dict(rates_hz)
        )
        self.expected_hz = dict(self.wanted_hz)
        if firmware == "px4":
            self.expected_hz |= {"GPS_RAW_INT": _PX4_FIXES_HZ, "GPS2_RAW": _PX4_FIXES_HZ}
        self.advice = _RATE_ADVICE[firmware]  # for rates that are too low
        self.measured_hz: dict[str, float] = {}
        self.counts: Counter[str] = Counter()
        self._since_s: float | None = None
        self._round = 0

    def restart(self) -> None:
        self._since_s, self._round = None, 0

    def to_request(self, now_s: float) -> list[str]:
        """Return the messages to ask for now: all at the start, then each that comes too slowly.

        Those that do not come at all soon take turns: most are of a sensor that is not fitted, and each request holds
        up PX4's reading of valve commands.
        """
        if self._since_s is None:
            self.measured_hz = {}
        elif now_s - self._since_s >= _COUNTING_S:
            self.measured_hz = {name: self.counts[name] / (now_s - self._since_s) for name in self.wanted_hz}
        else:
            return []
        self._since_s, self._round = now_s, self._round + 1
        self.counts.clear()
        slow = [name for name, hz in self.expected_hz.items() if self.measured_hz.get(name, 0) < _ASK_AGAIN_BELOW * hz]
        if self._round <= _EAGER_ROUNDS or "ATTITUDE" in slow:
            return slow
        silent = [name for name in slow if not self.measured_hz[name]]
        return [name for name in slow if name not in silent or name == silent[self._round % len(silent)]]

    def starved(self) -> str | None:
        """Return the pose stream that arrives at less than half its rate, if any does."""
        for name in POSE_STREAMS:
            if name in self.measured_hz and self.measured_hz[name] < self.wanted_hz[name] / 2:
                return name
        return None
