"""Which GPS receiver the autopilot navigates by. Neither firmware says, so their rules for choosing are followed."""

from collections.abc import Mapping, Sequence

from firmware_bridge.link.mavlink import Message, dialect
from firmware_bridge.modes import Firmware
from firmware_bridge.samples import Gps

CHOICE_PARAMETERS: dict[Firmware, tuple[str, ...]] = {
    "ardupilot": ("GPS_AUTO_SWITCH", "GPS_PRIMARY", "GPS1_TYPE", "GPS2_TYPE", "EK3_AFFINITY"),
    "px4": ("SENS_GPS_MASK", "SENS_GPS_PRIME"),
}
_NO_SWITCH, _BLEND, _PRIMARY_IF_3D = 0, 2, 4  # GPS_AUTO_SWITCH; the others take the best fix
_BASE_TYPES, _ROVER_TYPES = (17, 22), (18, 23)  # of a moving-baseline pair, which gives a heading


class Receivers:
    def __init__(self) -> None:
        self.parameters: dict[str, float] = {}
        self._fixes: dict[int, Gps] = {}
        self._stamps_us: dict[int, int] = {}

    @property
    def has_second(self) -> bool:
        return 1 in self._fixes

    def hear(self, message: Message, firmware: Firmware | None, now_s: float) -> Gps:
        """Return the fix in use or, where that cannot be known, the worst of each figure among those that may be."""
        receiver = int(message.msgname == "GPS2_RAW")
        # ArduPilot repeats a fix under its stamp. PX4 sends each once, and its stamp may always be 0.
        repeated = firmware != "px4" and message.time_usec == self._stamps_us.get(receiver)
        self._stamps_us[receiver] = message.time_usec
        latest = self._fixes[receiver] = Gps(
            self._fixes[receiver].time_s if repeated else now_s,
            message.fix_type if message.fix_type <= dialect.GPS_FIX_TYPE_RTK_FIXED else 3,  # static and PPP
            message.satellites_visible if message.satellites_visible != 255 else 0,
            message.h_acc / 1e3 or None,
        )
        if not self.has_second:
            return latest
        both = [self._fixes.get(0, Gps(now_s, 0, 0, None)), self._fixes[1]]
        return _worst([both[index] for index in _may_be_in_use([gps.fix for gps in both], self.parameters, firmware)])


def _may_be_in_use(fixes: Sequence[int], parameters: Mapping[str, float], firmware: Firmware | None) -> set[int]:
    if firmware is None or not parameters.keys() >= set(CHOICE_PARAMETERS[firmware]):
        return {0, 1}
    return _px4_choice(fixes, parameters) if firmware == "px4" else _ardupilot_choice(fixes, parameters)


def _ardupilot_choice(fixes: Sequence[int], parameters: Mapping[str, float]) -> set[int]:
    """After AP_GPS::update_primary. With GPS affinity, each estimator lane may also have a receiver of its own."""
    switching, primary = parameters["GPS_AUTO_SWITCH"], int(parameters["GPS_PRIMARY"] == 1)
    types = (parameters["GPS1_TYPE"], parameters["GPS2_TYPE"])
    bases = {index for index in (0, 1) if types[index] in _BASE_TYPES and types[1 - index] in _ROVER_TYPES}
    lanes = _at_least(3, fixes) if int(parameters["EK3_AFFINITY"]) & 1 else set()
    if switching == _NO_SWITCH:
        return lanes | {primary}
    if base := bases & _at_least(min(max(fixes), 3), fixes):
        return lanes | base
    if switching == _PRIMARY_IF_3D and fixes[primary] >= 3:
        return lanes | {primary}
    return lanes | _at_least(min(max(fixes), 2) if switching == _BLEND else max(fixes), fixes)


def _px4_choice(fixes: Sequence[int], parameters: Mapping[str, float]) -> set[int]:
    """After GpsBlending::update. A primary above 1 is a CAN node, which could be either receiver."""
    primary = int(parameters["SENS_GPS_PRIME"])
    if parameters["SENS_GPS_MASK"] or primary > 1:
        return _at_least(min(max(fixes), 2), fixes)
    return {primary} if primary >= 0 and fixes[primary] >= 3 else _at_least(max(fixes), fixes)


def _at_least(fix: int, fixes: Sequence[int]) -> set[int]:
    return {index for index, each in enumerate(fixes) if each >= fix}


def _worst(fixes: Sequence[Gps]) -> Gps:
    accuracies_m = [gps.accuracy_m for gps in fixes if gps.accuracy_m is not None]
    return Gps(
        min(gps.time_s for gps in fixes),
        min(gps.fix for gps in fixes),
        min(gps.satellites for gps in fixes),
        max(accuracies_m) if len(accuracies_m) == len(fixes) else None,
    )
