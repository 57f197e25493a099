"""The only module that touches pymavlink. It takes the dialect directly, because `mavutil` has too many traps."""

import hashlib
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

__all__ = ["AUTOPILOT_COMPONENT", "COMPANION_COMPONENT", "Codec", "Message", "dialect", "message_id", "signing_key"]

Message = Any  # pymavlink builds a class for each message

AUTOPILOT_COMPONENT = 1
COMPANION_COMPONENT = 191

_CLASSES = {kind.msgname: kind for kind in dialect.mavlink_map.values()}


def message_id(name: str) -> int:
    return _CLASSES[name].id


def signing_key(passphrase: str) -> bytes:
    """Derive the key as Mission Planner and MAVProxy do."""
    return hashlib.sha256(passphrase.encode()).digest()


class _Protocol(dialect.MAVLink):
    def check_signature(self, msgbuf: bytearray, system: int, component: int) -> bool:
        # pymavlink remembers a frame's signing time before it checks the signature. No checksum covers that time,
        # so one flipped bit would make every later frame look like a replay.
        times = dict(self.signing.stream_timestamps)
        genuine = super().check_signature(msgbuf, system, component)
        if not genuine:
            self.signing.stream_timestamps = times
        return genuine


class Codec:
    """Turns messages into MAVLink 2 frames and bytes into messages, for one component on one link."""

    def __init__(self, system: int, component: int, key: bytes | None = None) -> None:
        self._protocol = _Protocol(None, system, component)
        self._protocol.robust_parsing = True
        # The signing time needs no clock: it follows the newest genuine frame heard.
        self._protocol.signing.secret_key = key
        self._protocol.signing.sign_outgoing = key is not None
        self.garbage_bytes = 0
        self.bad_signatures = 0

    def encode(self, name: str, *fields: object) -> bytes:
        """Return the frame for a message, given its fields in the order of the MAVLink definition."""
        protocol = self._protocol
        frame = _CLASSES[name](*fields).pack(protocol)
        protocol.seq = (protocol.seq + 1) % 256
        return frame

    def decode(self, data: bytes) -> list[Message]:
        """Return the sound messages that `data` completes, and count the rest."""
        messages = []
        for message in self._protocol.parse_buffer(data) or ():
            if message.msgname:
                messages.append(message)
            elif getattr(message, "reason", "") == "Invalid signature":
                self.bad_signatures += 1
            else:
                self.garbage_bytes += len(message.data)
        return messages
