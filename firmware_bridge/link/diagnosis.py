"""Names the reason why the autopilot is not being heard."""

import math

from firmware_bridge.link.mavlink import Codec, Message, dialect
from firmware_bridge.link.transport import Transport
from firmware_bridge.outputs import ValveSetup
from firmware_bridge.samples import Status

SILENCE_S = 2.5  # heartbeats come once a second until more are asked for
_LOST_ADVICE = "Check its cable or radio, and that the autopilot has power."
_PORT_SETTINGS = {
    "ardupilot": "SERIALn_PROTOCOL is 2 and SERIALn_BAUD is the rig's",
    "px4": "a MAV_n_CONFIG names the port and its SER_*_BAUD is the rig's",
}


class Diagnosis:
    """Remembers what else was on the wire."""

    def __init__(self, transport: Transport, codec: Codec, setup: ValveSetup) -> None:
        self._transport, self._codec, self._setup = transport, codec, setup
        self._garbage_bytes = self._bad_signatures = 0
        self._garbage_s = self._bad_signature_s = self._other_system_s = -math.inf
        self._other_system = 0

    def note_wire(self, now_s: float) -> None:
        if self._codec.garbage_bytes != self._garbage_bytes:
            self._garbage_bytes, self._garbage_s = self._codec.garbage_bytes, now_s
        if self._codec.bad_signatures != self._bad_signatures:
            self._bad_signatures, self._bad_signature_s = self._codec.bad_signatures, now_s

    def note_other_system(self, message: Message, now_s: float) -> None:
        if message.msgname == "HEARTBEAT" and message.autopilot != dialect.MAV_AUTOPILOT_INVALID:
            self._other_system, self._other_system_s = message.get_srcSystem(), now_s

    def silence(self, now_s: float, lost: bool) -> str:
        """A link that is `lost` did work, so its settings are not to blame."""
        if lost:
            return f"The link to the autopilot was lost. {self._transport.problem or _LOST_ADVICE}"
        if self._transport.problem:
            return self._transport.problem
        if now_s - self._bad_signature_s < SILENCE_S:
            return "Messages arrive unsigned or signed with another key. Give the autopilot the rig's signing key."
        if now_s - self._other_system_s < SILENCE_S:
            return (
                f"Only another vehicle is heard: system {self._other_system}, not {self._setup.system}. "
                "Check the link, or set the rig's system id to the autopilot's."
            )
        port = _PORT_SETTINGS[self._setup.firmware]
        if now_s - self._garbage_s < SILENCE_S:
            baud = f"The baud rate ({self._transport.baud}) is probably wrong. " if self._transport.baud else ""
            return f"Garbage arrives, not MAVLink. {baud}Check that {port}."
        return (
            f"No heartbeat from system {self._setup.system}. "
            f"Check that the autopilot is on, the link's address or wiring, and that {port}."
        )

    def mismatch(self, status: Status) -> str | None:
        setup = self._setup
        if (status.firmware, status.vehicle) == (setup.firmware, setup.vehicle):
            return None
        found = f"{status.firmware or 'unknown firmware'} on {status.vehicle or 'neither copter nor rover'}"
        return f"The autopilot is {found}, but the rig is for {setup.firmware} on {setup.vehicle}. Correct the rig."
