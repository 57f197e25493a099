"""The fields of each message that the mock can stream."""

import math

from firmware_bridge.link.mavlink import dialect
from spotwing.sim.autopilot.board import Board, Fields, Reports

_UNIX_START_S = 1_780_000_000.0
_FIX_PERIOD_S = 0.2
_ACCURACY_MM = {3: 1500, 4: 700, 5: 200, 6: 20}


def _heartbeat(mock: Board) -> list[Fields]:
    kind = dialect.MAV_TYPE_GROUND_ROVER if mock.setup.vehicle == "rover" else dialect.MAV_TYPE_QUADROTOR
    firmware = dialect.MAV_AUTOPILOT_PX4 if mock.setup.firmware == "px4" else dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
    flags = dialect.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | (dialect.MAV_MODE_FLAG_SAFETY_ARMED if mock.armed else 0)
    state = dialect.MAV_STATE_ACTIVE if mock.armed else dialect.MAV_STATE_STANDBY
    return [(kind, firmware, flags, mock.mode_number, dialect.MAV_STATE_CRITICAL if mock.failsafe else state, 3)]


def _attitude(mock: Board) -> list[Fields]:
    state = mock.state()
    roll, pitch, turning = state.roll_rad, state.pitch_rad, state.yaw_rate_rad_s
    level = turning * math.cos(pitch)
    body_rates = (-turning * math.sin(pitch), level * math.sin(roll), level * math.cos(roll))
    return [(mock.noisy_stamp_ms(), roll, pitch, math.remainder(state.yaw_rad, math.tau), *body_rates)]


def _position(mock: Board) -> list[Fields]:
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
    ports = 2 if any(pwm_us[17:]) or mock.parameters.get("SERVO_32_ENABLE") else 1
    return [(stamp_us, port, *pwm_us[1 + 16 * port : 17 + 16 * port]) for port in range(ports)]


def _gps(mock: Board) -> list[Fields]:
    fix_us = round(mock.boot_s // _FIX_PERIOD_S * _FIX_PERIOD_S * 1e6)
    satellites = 18 if mock.gps_fix >= 3 else 0
    return [(fix_us, mock.gps_fix, 0, 0, 0, 70, 120, 0, 0, satellites, 0, _ACCURACY_MM.get(mock.gps_fix, 0))]


def _estimator_flags(mock: Board) -> int:
    return 0x33F if mock.estimator_ok else 0xA7


def _rc(mock: Board) -> list[Fields]:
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
    "GPS_RAW_INT": _gps,
    "EKF_STATUS_REPORT": lambda mock: [(_estimator_flags(mock), *[0.0] * 5)],
    "ESTIMATOR_STATUS": lambda mock: [(int(mock.boot_s * 1e6), _estimator_flags(mock), *[0.0] * 8)],
    "RC_CHANNELS": _rc,
    "SYSTEM_TIME": _system_time,
    "BATTERY_STATUS": _batteries,
    "TIMESYNC": lambda mock: [(0, int(mock.boot_s * 1e9))],
}
