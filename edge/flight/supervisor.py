"""Control's side of the vision process: starts it, and starts it again when it dies or hangs."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from edge.errors import InputError
from edge.flight.channel import Channel
from edge.flight.messages import PoseUpdate, VisionReport
from edge.log.records import ModelNote
from edge.rig.schema import Rig

HUNG_AFTER_S = 5.0
LONGEST_START_S = 1800.0  # building a TensorRT engine can take ten minutes
RESTART_EVERY_S = 2.0


class VisionJob(NamedTuple):
    rig: Rig
    note: ModelNote
    folder: Path
    threads: int = 1
    memory_mb: int | None = None  # for both processes
    provider: str | None = None
    equip: Callable[["VisionJob"], Any] | None = None  # gives the model and camera in place of the rig's
    page: int | None = None  # a socket to the status page


class VisionSupervisor:
    def __init__(self, job: VisionJob) -> None:
        """Start vision and wait until its model is loaded and warm."""
        self._job = job
        self._start(time.monotonic())
        try:
            while not (messages := self._channel.receive(wait_s=1.0)):
                if self._channel.closed:
                    raise InputError(f"{job.note.name}: vision stopped while loading (status {self._process.wait()}).")
            if isinstance(messages[0], InputError):
                raise messages[0]
        except BaseException:
            self.close()
            raise
        self._patience_s, self._heard_s = HUNG_AFTER_S, time.monotonic()

    def reports(self, now_s: float) -> list[VisionReport]:
        messages = self._channel.receive()
        reports = [each if isinstance(each, VisionReport) else VisionReport(None, str(each)) for each in messages]
        if reports:
            self._patience_s, self._heard_s = HUNG_AFTER_S, now_s
        elif now_s - self._heard_s > (RESTART_EVERY_S if self._channel.closed else self._patience_s):
            self._process.kill()
            self._channel.connection.close()
            self._start(now_s)
        return reports

    def wait(self, seconds: float) -> bool:
        """Wait at most this long for a report, and return whether one is coming."""
        return self._channel.wait(seconds)

    def tell(self, cue: PoseUpdate) -> None:
        if cue.poses:
            self._channel.offer(cue)

    def close(self) -> None:
        self._channel.connection.close()
        try:
            self._process.wait(timeout=3.0)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _start(self, now_s: float) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = python_command("edge.flight.perception.process", str(theirs.fileno()))
            sockets = [theirs.fileno(), *filter(None, [self._job.page])]
            self._process = subprocess.Popen(command, pass_fds=sockets, stdin=subprocess.DEVNULL)
        self._channel = Channel(ours)
        self._channel.send(self._job)
        self._patience_s, self._heard_s = LONGEST_START_S, now_s


def python_command(module: str, *arguments: str) -> list[str]:
    """Return a command that runs a module's `main` from this process's path, not from the working folder's."""
    path = [entry for entry in sys.path if entry]
    return [sys.executable, "-c", f"import sys; sys.path[:] = {path!r}; from {module} import main; main()", *arguments]
