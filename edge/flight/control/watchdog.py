"""Tells systemd that the valve loop is ready and still turning. Without systemd it does nothing."""

import math
import os
import socket
from contextlib import suppress

FEED_S = 0.5


class Watchdog:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._fed_s = -math.inf

    def feed(self, now_s: float, state: str) -> None:
        """Call this from the loop itself, so that a loop that hangs starves it."""
        if self._address and now_s - self._fed_s >= FEED_S:
            self._fed_s = now_s
            one_line = " ".join(state.split())  # a line break would start another order to systemd
            with suppress(OSError):  # ready is said each time, since any one message may be dropped
                message = f"READY=1\nWATCHDOG=1\nSTATUS={one_line}"
                self._socket.sendto(message.encode(errors="replace"), self._address)

    def close(self) -> None:
        self._socket.close()
