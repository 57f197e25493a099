"""Flies a .waypoints file in ArduPilot's simulator, faster than real time."""

from contextlib import closing

from pymavlink import mavwp

from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.mission import MissionItem, upload_mission
from firmware_bridge.link.transport import open_transport
from firmware_bridge.outputs import Output, ValveSetup
from spotwing.sim.autopilot.pilot import start_mission, wait_for_position
from tests.firmware_bridge.sitl import running_sitl

NAMES = ("GLOBAL_POSITION_INT", "ATTITUDE")


def fly_in_sitl(waypoints, folder, rate_hz):
    """Return the autopilot's messages by name, from arming until it has landed and disarmed."""
    loader = mavwp.MAVWPLoader()
    loader.load(str(waypoints))
    items = [
        MissionItem(w.command, w.x, w.y, w.z, (w.param1, w.param2, w.param3, w.param4), w.frame) for w in loader.wpoints
    ]
    setup = ValveSetup((Output(9),), "repeat-servo")
    rates_hz = {"DISTANCE_SENSOR": 2, "SERVO_OUTPUT_RAW": 2, **dict.fromkeys(NAMES, rate_hz)}
    with (
        running_sitl(setup, folder, speedup=20) as url,
        closing(Autopilot(open_transport(url), setup, rates_hz=rates_hz)) as autopilot,
    ):
        talk = Conversation(autopilot)
        wait_for_position(talk)
        upload_mission(talk, items)
        start_mission(talk)
        with talk.listening(*NAMES) as heard:
            talk.wait(600, lambda: len(heard) > 60 * rate_hz and not autopilot.status.armed)
        assert not autopilot.status.armed
    return {name: [message for message in heard if message.msgname == name] for name in NAMES}
