"""A mock autopilot that speaks real MAVLink, and the wire to it. Contract tests hold it to ArduPilot's own SITL."""

from spotwing.sim.autopilot.mock import MockAutopilot
from spotwing.sim.autopilot.servos import Edge
from spotwing.sim.autopilot.vehicle import VehicleState
from spotwing.sim.autopilot.wire import Wire

__all__ = ["Edge", "MockAutopilot", "VehicleState", "Wire"]
