"""The fields of each message that the mock can stream."""

import math

from firmware_bridge.link.mavlink import dialect
from spotwing.sim.autopilot.board import Board, Fields, Reports

_UNIX_START_S = 1_780_000_000.0
_FIX_PERIOD_S = 0.2
_PX4_FIX_PERIOD_S = 0.125
_TYPICAL_ACCURACY_M = {3: 1.5, 4: 0.7, 5: 0.2, 6: 0.02}
_IO_CHIP_PERIOD_S = 0.051


def _heartbeat(mock: Board) -> list[Fields]:
    kind = dialect.MAV_TYPE_GROUND_ROVER if mock.setup.vehicle == "rover" else dialect.MAV_TYPE_QUADROTOR
    firmware = dialect.MAV_AUTOPILOT_PX4 if mock.px4 else dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
    flags = dialect.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | (dialect.MAV_MODE_FLAG_SAFETY_ARMED if mock.armed else 0)
    state = dialect.MAV_STATE_ACTIVE if mock.armed else dialect.MAV_STATE_STANDBY
    # Rover's heartbeat leaves its battery failsafe out.
    failsafe = mock.failsafe or mock.estimator_failsafe or (mock.battery_failsafe and mock.setup.vehicle != "rover")
    return [(kind, firmware, flags, mock.mode_number, dialect.MAV_STATE_CRITICAL if failsafe else state, 3)]


def _attitude(mock: Board) -> list[Fields]:
    state = mock.state()
    roll, pitch, turning = state.roll_rad, state.pitch_rad, state.yaw_rate_rad_s
    level = turning * math.cos(pitch)
    body_rates = (-turning * math.sin(pitch), level * math.sin(roll), level * math.cos(roll))
    return [(mock.noisy_stamp_ms(), roll, pitch, math.remainder(state.yaw_rad, math.tau), *body_rates)]


def _position(mock: Board) -> list[Fields]:
    if mock.px4 and not mock.estimator_ok:
        return []
    state = mock.state()
    place = (round(state.latitude_deg * 1e7), round(state.longitude_deg * 1e7))
    height_mm = round(state.above_home_m * 1e3)
    velocity = (round(state.north_m_s * 100), round(state.east_m_s * 100), round(state.down_m_s * 100))
    return [(mock.noisy_stamp_ms(), *place, height_mm, height_mm, *velocity, 65535)]


def _range(mock: Board) -> list[Fields]:
    slant_m = mock.state().slant_m
    if slant_m is None:
        return []
    slant_cm = min(max(round(slant_m * 100), 0), 4000)
    return [(mock.noisy_stamp_ms(), 5, 4000, slant_cm, 0, 0, dialect.MAV_SENSOR_ROTATION_PITCH_270, 0)]


def _outputs(mock: Board) -> list[Fields]:
    stamp_us, pwm_us = int(mock.boot_s * 1e6) % 2**32, mock.servos.pwm_us
    if mock.px4:
        ports = 2 if any(pwm_us[17:]) and mock.aux_reported else 1
    else:
        ports = 2 if any(pwm_us[17:]) or mock.parameters.get("SERVO_32_ENABLE") else 1
        read_s = mock.now_s - mock.boot_s % _IO_CHIP_PERIOD_S
        pwm_us = [0, *mock.servos.pwm_us_at(range(1, 9), read_s), *pwm_us[9:]]
    return [(stamp_us, port, *pwm_us[1 + 16 * port : 17 + 16 * port]) for port in range(ports)]


def _fixes(mock: Board, receiver: int, fix: int, accuracy_m: float | None) -> list[tuple[Fields, int]]:
    """Return the fields that both receivers' messages begin with, and the accuracy in millimetres.

    ArduPilot repeats the last fix. PX4 sends each once, stamped 0 unless the receiver gives UTC.
    """
    count = int(mock.boot_s // (_PX4_FIX_PERIOD_S if mock.px4 else _FIX_PERIOD_S))
    if mock.px4 and mock.fixes_sent.get(receiver) == count:
        return []
    mock.fixes_sent[receiver] = count
    stamp_us = 0 if mock.px4 else round(count * _FIX_PERIOD_S * 1e6)
    accuracy_m = _TYPICAL_ACCURACY_M.get(fix, 0.0) if accuracy_m is None else accuracy_m
    return [((stamp_us, fix, 0, 0, 0, 70, 120, 0, 0, 18 if fix >= 3 else 0), round(accuracy_m * 1000))]


def _first_gps(mock: Board) -> list[Fields]:
    return [(*fields, 0, accuracy_mm) for fields, accuracy_mm in _fixes(mock, 0, mock.gps_fix, mock.gps_accuracy_m)]


def _second_gps(mock: Board) -> list[Fields]:
    fixes = _fixes(mock, 1, *mock.second_gps) if mock.second_gps else []
    return [(*fields, 0, 0, 0, 0, accuracy_mm) for fields, accuracy_mm in fixes]


def _wind(mock: Board) -> list[Fields]:
    """Copter sends a calm while it estimates no wind, and Rover nothing."""
    north_m_s, east_m_s = mock.wind_m_s or (0.0, 0.0)
    fields = (math.degrees(math.atan2(-east_m_s, -north_m_s)), math.hypot(north_m_s, east_m_s), 0.0)
    return [fields] if mock.wind_m_s or mock.setup.vehicle == "copter" else []


def _estimator_flags(mock: Board) -> int:
    if not mock.estimator_ok:
        return 0xA7
    return 0x33F | (dialect.EKF_CONST_POS_MODE if mock.px4 and not mock.armed else 0)  # PX4's, for a vehicle at rest


def _rc(mock: Board) -> list[Fields]:
    if mock.px4 and not mock.rc_us:
        return []
    return [(mock.boot_ms % 2**32, len(mock.rc_us), *mock.rc_us, *[0] * (18 - len(mock.rc_us)), 255)]


def _system_time(mock: Board) -> list[Fields]:
    unix_us = round((_UNIX_START_S + mock.now_s) * 1e6) if mock.gps_fix >= 3 else 0
    return [(unix_us, mock.boot_ms % 2**32)]


def _batteries(mock: Board) -> list[Fields]:
    """The flight battery is BATT, and the tank's gauge is BATT2."""
    shares = [0.9] if mock.tank_share is None else [0.9, mock.tank_share]
    return [(index, 0, 0, 0, [65535] * 10, -1, -1, -1, round(share * 100)) for index, share in enumerate(shares)]


REPORTS: Reports = {
    "HEARTBEAT": _heartbeat,
    "ATTITUDE": _attitude,
    "GLOBAL_POSITION_INT": _position,
    "DISTANCE_SENSOR": _range,
    "SERVO_OUTPUT_RAW": _outputs,
    "GPS_RAW_INT": _first_gps,
    "GPS2_RAW": _second_gps,
    "WIND": _wind,
    "WIND_COV": lambda mock: [(0, *mock.wind_m_s, *[0.0] * 6)] if mock.wind_m_s else [],
    "EKF_STATUS_REPORT": lambda mock: [(_estimator_flags(mock), *[0.0] * 5)],
    "ESTIMATOR_STATUS": lambda mock: [(int(mock.boot_s * 1e6), _estimator_flags(mock), *[0.0] * 8)],
    "RC_CHANNELS": _rc,
    "SYSTEM_TIME": _system_time,
    "BATTERY_STATUS": _batteries,
    "TIMESYNC": lambda mock: [(0, int(mock.boot_s * 1e9))],
}
