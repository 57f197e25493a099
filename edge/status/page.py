"""Control's side of the status page: starts its process, and posts the state without ever waiting."""

import math
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.flight.supervisor import python_command
from edge.log.records import Tick
from edge.rig.schema import Rig
from edge.spray.boom import carried_by

POST_S = 0.2
RATE_OVER_S = 2.0


class StatusPage:
    def __init__(self, rig: Rig, folder: Path, wet: bool) -> None:
        """Raise OSError if the rig's address cannot be served."""
        host, port = rig.status.host.strip() or "127.0.0.1", rig.status.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        with socket.create_server((host, port), family=family) as listener:
            self._states, states = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self.previews, previews = socket.socketpair(type=socket.SOCK_DGRAM)  # this end is for vision
            with states, previews:
                shared = [end.fileno() for end in (listener, states, previews)]
                _, *arguments = python_command("edge.status.waiting", *map(str, shared), str(folder))
                # -S skips site-packages, which the page does without.
                command = [sys.executable, "-S", *arguments]
                self._process = subprocess.Popen(command, pass_fds=shared, stdin=subprocess.DEVNULL)
        self._states.setblocking(False)
        carried = zip(carried_by(rig.boom, rig.products), rig.boom.sections, strict=True)
        self._sections = [(rig.products[index].name, section.output) for index, section in carried]
        self._wet, self._posted_s = wet, -math.inf
        self._wanted = self._confirmed = self._last_confirmed = 0  # a bit for each section
        self._arrivals_s: deque[float] = deque()

    def post(self, tick: Tick, state: str) -> None:
        """Take each tick. A valve shows as open if it was at any time since the last post."""
        now_s = tick.time_s
        for index, window in enumerate(tick.windows):
            self._wanted |= (window is not None and window[0] <= now_s < window[1]) << index
        for _, self._last_confirmed in tick.confirmed:
            self._confirmed |= self._last_confirmed
        self._arrivals_s.extend(now_s for _ in tick.arrived)
        if now_s - self._posted_s < POST_S:
            return
        while self._arrivals_s and self._arrivals_s[0] <= now_s - RATE_OVER_S:
            self._arrivals_s.popleft()
        message = {
            "state": state,
            "holding": tick.hold is not None,
            "wet": self._wet,
            "mode": tick.conditions.mode,
            "speed_m_s": tick.pose and abs(tick.pose.velocity),
            "height_m": tick.pose and tick.pose.above_ground_m,
            "frames_per_s": len(self._arrivals_s) / RATE_OVER_S,
            "valves": [
                {
                    "product": product,
                    "output": output,
                    "wanted": self._wanted >> at & 1,
                    "open": self._confirmed >> at & 1,
                }
                for at, (product, output) in enumerate(self._sections)
            ],
        }
        with suppress(OSError, UnicodeError):  # a page that is busy, idle or dead misses this one
            self._states.send(msgspec.json.encode(message))
        self._posted_s, self._wanted, self._confirmed = now_s, 0, self._last_confirmed

    def close(self) -> None:
        self._states.close()
        self.previews.close()
        self._process.kill()
        self._process.wait()
