"""Messages between a flight's own two processes.

Not `multiprocessing.connection`: its `recv` waits for the rest of a message even after `poll` has said yes. Tried with
a sender that was stopped half-way through one, it never returned, and here that would be the valve loop.
"""

import pickle
import select
import socket
from typing import Any

from edge.log.framing import framed, take_payloads


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.closed = False
        self._received = bytearray()
        # Not select, whose timeout stands still while a process is stopped, as by a limiter of processor time.
        self._arrivals = select.poll()
        self._arrivals.register(connection, select.POLLIN)

    def send(self, message: object) -> None:
        """Send, waiting for room."""
        try:
            self.connection.sendall(framed(pickle.dumps(message)))
        except ConnectionError:
            self.closed = True

    def offer(self, message: object) -> None:
        """Send a small message, or drop it if the other side has stopped reading."""
        if select.select([], [self.connection], [], 0)[1]:
            self.send(message)

    def wait(self, seconds: float) -> bool:
        """Wait for bytes to come, and return whether they did. The time is rounded down to a millisecond."""
        return not self.closed and bool(self._arrivals.poll(int(1000 * seconds)))

    def receive(self, wait_s: float = 0.0) -> list[Any]:
        """Return the messages that have come, waiting at most `wait_s` for the first bytes."""
        while self.wait(wait_s):
            try:
                data = self.connection.recv(65_536)
            except ConnectionError:
                data = b""
            self._received += data
            self.closed, wait_s = not data, 0.0
        return [pickle.loads(payload) for payload in take_payloads(self._received)]
