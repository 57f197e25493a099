"""The messages between the companion and the dead-man script, as payloads of MAVLink's TUNNEL.

A lease is little-endian 32-bit words:

    seal     a keyed checksum of all that follows
    session  chosen by the script when it starts, so that a lease dies with the boot it was made for
    stamp    the autopilot's milliseconds since boot when the lease was made; a later stamp replaces an earlier one
    flags    bit n: output n of the setup has a window; bit 16: a ground test
    windows  one word for each bit set: opening and closing, in milliseconds after the stamp, 16 bits each

A report is the session, the stamp of the last sound lease, and the verdict on the last lease seen.
"""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from firmware_bridge.modes import mode_numbers
from firmware_bridge.outputs import ValveSetup

LEASE_TYPE = 47001  # TUNNEL payload types above 32767 are free for local use
REPORT_TYPE = 47002
PROBE_COMMAND = 31010  # MAV_CMD_USER_1, which the firmware calls unsupported unless the script has claimed it
PROTOCOL = 2  # in the key, so that an older script, which kept its vetoes to itself, obeys nothing

_GROUND_TEST = 1 << 16
_WORD = 0xFFFFFFFF
REPORT = struct.Struct("<IIB")


class Verdict(IntEnum):
    TAKEN = 0
    BAD_SEAL = 1
    OTHER_SESSION = 2
    OUT_OF_ORDER = 3
    BAD_TIME = 4
    OUTPUT_UNSAFE = 5
    # The lease was sound, but the vehicle's state vetoes it.
    EMERGENCY_STOP = 6
    SAFETY_SWITCH = 7
    ARMED = 8
    DISARMED = 9
    MODE = 10
    ESTIMATOR = 11
    BATTERY = 12


@dataclass(frozen=True, slots=True)
class Lease:
    session: int
    stamp_ms: int
    windows_ms: tuple[tuple[int, int] | None, ...]
    ground_test: bool = False


def allowed_modes(setup: ValveSetup) -> list[int]:
    return sorted({mode_numbers(setup.vehicle)[mode] for mode in setup.modes})


def seal_key(setup: ValveSetup) -> tuple[int, int]:
    """Derive the key from all that the script holds, so that a script made for another rig obeys nothing."""
    outputs = [(output.number, output.open_us, output.closed_us) for output in setup.outputs]
    facts = repr((PROTOCOL, outputs, allowed_modes(setup), round(setup.lease_s * 1000), setup.system))
    return struct.unpack_from("<II", hashlib.sha256((setup.signing_key or b"") + facts.encode()).digest())


def seal(words: Sequence[int], key: tuple[int, int]) -> int:
    """Return HalfSipHash-2-4 of whole words: a keyed hash that an autopilot's 32-bit Lua can afford."""
    a, b = key
    c, d = a ^ 0x6C796765, b ^ 0x74656462
    for index, word in enumerate((*words, len(words) << 26, 0)):
        last = index > len(words)
        c ^= 0xFF if last else 0
        d ^= word
        for _ in range(4 if last else 2):
            a = (a + b) & _WORD
            b = (b << 5 & _WORD | b >> 27) ^ a
            c = (c + d) & _WORD
            d = (d << 8 & _WORD | d >> 24) ^ c
            a = ((a << 16 | a >> 16) + d) & _WORD
            d = (d << 7 & _WORD | d >> 25) ^ a
            c = (c + b) & _WORD
            b = (b << 13 & _WORD | b >> 19) ^ c
            c = c << 16 & _WORD | c >> 16
        a ^= word
    return b ^ d


def pack_lease(lease: Lease, key: tuple[int, int]) -> bytes:
    words = [lease.session, lease.stamp_ms & _WORD, _GROUND_TEST if lease.ground_test else 0]
    for index, window in enumerate(lease.windows_ms):
        if window:
            words[2] |= 1 << index
            words.append(window[0] | window[1] << 16)
    return struct.pack(f"<{len(words) + 1}I", seal(words, key), *words)


def tunnel_fields(payload_type: int, payload: bytes) -> tuple[int, int, bytes]:
    return payload_type, len(payload), payload.ljust(128, b"\0")
