"""ArduPilot's or PX4's own simulator at the far end of the wire: its real outputs, and the track that it truly flew."""

import bisect
import math
from collections.abc import Sequence

from firmware_bridge.link.mavlink import Message
from firmware_bridge.link.transport import Transport
from firmware_bridge.outputs import ValveSetup
from spotwing.sim.autopilot.output_tap import OutputTap
from spotwing.sim.autopilot.pilot import mode_command
from spotwing.sim.autopilot.servos import Edge, Servos
from spotwing.sim.autopilot.wire import Wire
from spotwing.sim.world.truth import Geodetic, TrueState, to_metres

# Neither message with the truth has a stamp. The other, asked for at the same rate, goes out with it and has one.
_TRUTH_HZ = {
    "ardupilot": {"RAW_IMU": 100.0, "SIM_STATE": 100.0},
    "px4": {"HIGHRES_IMU": 125.0, "HIL_STATE_QUATERNION": 125.0},
}


class RecordedTrack:
    """The states seen so far. One thread adds while another asks."""

    def __init__(self) -> None:
        self.entries: list[tuple[float, TrueState]] = []

    def add(self, time_s: float, state: TrueState) -> None:
        if not self.entries or time_s > self.entries[-1][0]:
            self.entries.append((time_s, state))

    def __call__(self, time_s: float) -> TrueState:
        after = bisect.bisect(self.entries, time_s, key=lambda entry: entry[0])
        start_s, start = self.entries[max(after - 1, 0)]
        if not 0 < after < len(self.entries):
            later_s = time_s - start_s
            north_m, east_m = start.north_m + start.north_m_s * later_s, start.east_m + start.east_m_s * later_s
            return start._replace(north_m=north_m, east_m=east_m)
        end_s, end = self.entries[after]
        end = end._replace(yaw_rad=start.yaw_rad + math.remainder(end.yaw_rad - start.yaw_rad, math.tau))
        share = (time_s - start_s) / (end_s - start_s)
        return TrueState._make(first + share * (last - first) for first, last in zip(start, end, strict=True))


class Sitl:
    """The vehicle must be on the ground at first, where its height counts as `standing_m`."""

    def __init__(
        self, transport: Transport, setup: ValveSetup, wire: Wire, origin: Geodetic, standing_m: float
    ) -> None:
        self.output_tap = OutputTap(transport, setup, wire, _TRUTH_HZ[setup.firmware])
        self.track = RecordedTrack()
        self.reached = 0  # the last mission item
        self._valves, self._edges_given = Servos(setup, 0.0, 1.0), 0
        self._origin, self._standing_m, self._now_s = origin, standing_m, 0.0
        self._ground_m: float | None = None
        self._stamp_s: float | None = None
        self.output_tap.listeners.append(self._hear)

    @property
    def edges(self) -> Sequence[Edge]:
        """Return what the valves got: the autopilot's outputs, cut short by any timer that the rig's drivers have."""
        for edge in self.output_tap.edges[self._edges_given :]:
            self._valves.advance(edge.time_s)
            self._valves.set(edge.output, edge.pwm_us, edge.time_s)
        self._edges_given = len(self.output_tap.edges)
        self._valves.advance(self._now_s)
        return self._valves.edges

    def step(self, now_s: float) -> None:
        self._now_s = now_s
        self.output_tap.poll(now_s)

    def open_outputs(self) -> set[int]:
        return self.output_tap.open_outputs()

    def set_mode(self, name: str) -> None:
        self.output_tap.command(self._now_s, *mode_command(self.output_tap.setup, name))

    def _hear(self, message: Message, now_s: float) -> None:
        if message.msgname == "MISSION_ITEM_REACHED":
            self.reached = message.seq
        elif message.msgname in ("RAW_IMU", "HIGHRES_IMU"):
            self._stamp_s = self.output_tap.clock.flight_time(message.time_usec / 1e6, math.inf, now_s)
        elif message.msgname == "SIM_STATE":
            attitude = (message.roll, message.pitch, message.yaw)
            self._record(
                message.lat_int, message.lon_int, message.alt, *attitude, message.vn, message.ve, message.zgyro
            )
        elif message.msgname == "HIL_STATE_QUATERNION":
            motion = (*_euler_rad(*message.attitude_quaternion), message.vx / 100, message.vy / 100, message.yawspeed)
            self._record(message.lat, message.lon, message.alt / 1000, *motion)

    def _record(self, latitude_e7: int, longitude_e7: int, altitude_m: float, *motion: float) -> None:
        if self._stamp_s is not None:
            if self._ground_m is None:
                self._ground_m = altitude_m - self._standing_m
            place = complex(to_metres(self._origin, latitude_e7 / 1e7, longitude_e7 / 1e7))
            self.track.add(self._stamp_s, TrueState(place.real, place.imag, altitude_m - self._ground_m, *motion))
            self._stamp_s = None


def _euler_rad(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = math.asin(min(max(2 * (w * y - z * x), -1.0), 1.0))
    return roll, pitch, math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
