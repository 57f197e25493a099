"""Control's side of the status page: keeps its process running, and posts the state without ever waiting."""

import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge.flight.supervisor import python_command
from edge.ground.pose import Pose
from edge.log.records import Anchor, Tick
from edge.rig.schema import Rig
from edge.spray.boom import carried_by
from edge.spray.interlocks import Situation
from edge.status.checklist import Row, Tone, check_row, headline, interlock_rows
from edge.status.coverage import ENCODER, Coverage, xy
from firmware_bridge.checks import Check

POST_S = 0.2
KEEP_UP_S = 0.5
RATE_OVER_S = 2.0
OUTPUTS_AGE_S = 1.0
STARTING_S = 5.0  # of the valve loop, in which the link and the camera come up


class StatusPage:
    def __init__(self, rig: Rig, folder: Path, wet: bool, simulated: bool = False) -> None:
        """Raise OSError if the rig's address cannot be served. `folder` is on the log's disk."""
        host, port = rig.status.host.strip() or "127.0.0.1", rig.status.port
        self.url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._states, states = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.previews, previews = socket.socketpair(type=socket.SOCK_DGRAM)  # this end is for vision
        self._states.setblocking(False)
        self._rig, self._folder, self._wet, self._coverage = rig, folder, wet, Coverage(rig)
        self._theirs = (listener, states, previews)  # kept, for the next process
        self._process = self._start()

        self._constants = {"run": f"{os.getpid()}-{time.monotonic_ns()}", "wet": wet, "simulated": simulated}
        self._notice: tuple[Tone, str] | None = ("starting", "Starting")  # until the valve loop runs
        self._checks: list[Row] = []
        self._anchored = self._flying = self._started = False
        self._first_s, self._posted_s, self._confirmed_s = math.inf, -math.inf, -math.inf
        self._wanted = self._confirmed = self._last_confirmed = 0  # a bit for each section
        self._arrivals_s: deque[float] = deque()
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, name="status page", daemon=True)
        self._keeper.start()

    def starting(self, step: str) -> None:
        self._notice = "starting", f"Starting: {step}"

    def checked(self, setup: Sequence[Check], readiness: Sequence[Check]) -> None:
        self._checks = [check_row(each, "failed") for each in setup] + [
            check_row(each, "warning") for each in readiness
        ]
        failed = ", ".join(check.name for check in setup if not check.passed)
        self._notice = ("fault", f"Not ready: {failed}. Checking again") if failed else ("starting", "Starting")

    def anchor(self, anchor: Anchor) -> None:
        if not self._anchored:
            self._anchored = True
            self._coverage.anchor(anchor)

    def post(self, tick: Tick, state: str, situation: Callable[[], Situation]) -> None:
        """Take each tick. A valve shows as open if it was at any time since the last post."""
        now_s, pose, self._notice = tick.time_s, tick.pose, None
        if pose and not abs(now_s - pose.time_s) <= self._rig.limits.pose_age_ms / 1000:
            pose = None
        if tick.conditions.linked:
            self._flying = tick.conditions.armed
        wanted = sum(1 << at for at, window in enumerate(tick.windows) if window and window[0] <= now_s < window[1])
        self._wanted |= wanted
        for _, self._last_confirmed in tick.confirmed:
            self._confirmed, self._confirmed_s = self._confirmed | self._last_confirmed, now_s
        heard = now_s - self._confirmed_s <= OUTPUTS_AGE_S
        self._coverage.add(tick, pose, self._last_confirmed * heard if self._wet else wanted)
        self._arrivals_s.extend(now_s for _ in tick.arrived)
        if now_s - self._posted_s >= POST_S:
            self._coverage.flush()
            judged = situation()
            self._send(self._verdict(tick, state, judged) | self._figures(tick, pose, heard, judged))
            self._posted_s, self._wanted, self._confirmed = now_s, 0, self._last_confirmed

    def close(self) -> None:
        if not self._closing.is_set():
            self._closing.set()
            self._keeper.join()
            self._process.kill()
            self._process.wait()
            os.close(self._coverage.journal)
            for end in (self._states, self.previews, *self._theirs):
                end.close()

    def _verdict(self, tick: Tick, state: str, situation: Situation) -> dict[str, Any]:
        # The rows take a moment, which the valves have to spare only while they are held.
        rows = [] if tick.hold is None else interlock_rows(situation, self._wet)
        tone, text = headline(state, tick.hold, rows, self._wet, self._flying)
        self._first_s = min(self._first_s, tick.time_s)
        self._started |= tone in ("ready", "going") or self._flying or tick.time_s - self._first_s > STARTING_S
        if not self._started:
            tone, text, rows = "starting", "Starting: listening for the autopilot and the camera", []
        return {"state": state, "holding": tick.hold is not None, "tone": tone, "headline": text, "checklist": rows}

    def _figures(self, tick: Tick, pose: Pose | None, heard: bool, situation: Situation) -> dict[str, Any]:
        """What is stale is None."""
        rig, linked = self._rig, tick.conditions.linked
        while self._arrivals_s and self._arrivals_s[0] <= tick.time_s - RATE_OVER_S:
            self._arrivals_s.popleft()
        valves = [
            {
                "product": rig.products[product].name,
                "output": section.output,
                "left_m": section.left_m,
                "wanted": self._wanted >> at & 1,
                "open": self._confirmed >> at & 1 if heard else None,
            }
            for at, (product, section) in enumerate(
                zip(carried_by(rig.boom, rig.products), rig.boom.sections, strict=True)
            )
        ]
        return self._coverage.totals() | {
            "flying": self._flying,
            "linked": linked,
            "mode": tick.conditions.mode if linked else "",
            "place": pose and xy(pose.place),
            "speed_m_s": pose and abs(pose.velocity),
            "height_m": pose and pose.above_ground_m,
            "working_height_m": rig.vehicle.height_m,
            "frames_per_s": None if tick.sight is None else len(self._arrivals_s) / RATE_OVER_S,
            "products": [product.name for product in rig.products],
            "tanks_l": situation.tanks_l,
            "tank_share": situation.readings.tank_share if linked else None,
            "valves": valves,
        }

    def _send(self, message: dict[str, Any]) -> None:
        always = {**self._constants, "sent_s": time.monotonic(), "checks": self._checks}
        with suppress(OSError, UnicodeError):  # a page that is busy, idle or dead misses this one
            self._states.send(ENCODER.encode(message | always))

    def _keep_up(self) -> None:
        while True:
            if notice := self._notice:
                self._send({"state": notice[1].lower(), "holding": True, "tone": notice[0], "headline": notice[1]})
            if self._closing.wait(KEEP_UP_S):
                return
            if self._process.poll() is not None:
                with suppress(OSError):  # it is tried again
                    self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        shared = [*(end.fileno() for end in self._theirs), self._coverage.journal]
        _, *arguments = python_command("edge.status.waiting", *map(str, shared), str(self._folder))
        # -S skips site-packages, which the page does without.
        return subprocess.Popen([sys.executable, "-S", *arguments], pass_fds=shared, stdin=subprocess.DEVNULL)


def open_page(rig: Rig, wet: bool, say: Callable[[str], None], simulated: bool = False) -> StatusPage | None:
    """A page that cannot be served is no reason to stay on the ground."""
    if not rig.status.port:
        return None
    try:
        page = StatusPage(rig, Path(rig.log.folder), wet, simulated)
    except (OSError, TypeError, ValueError) as error:  # the last two for a host that is no name at all
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "unknown host"
        say(f"No status page at {rig.status.host}:{rig.status.port}: {cause}. Change status.host or status.port.")
        return None
    say(f"Status page: {page.url}")
    return page
