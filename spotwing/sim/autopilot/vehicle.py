"""The motion that the mock reports."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class VehicleState:
    latitude_deg: float
    longitude_deg: float
    above_home_m: float
    north_m_s: float = 0.0
    east_m_s: float = 0.0
    down_m_s: float = 0.0
    roll_rad: float = 0.0
    pitch_rad: float = 0.0
    yaw_rad: float = 0.0
    yaw_rate_rad_s: float = 0.0
    slant_m: float | None = None  # None without a rangefinder


Motion = Callable[[float], VehicleState]
