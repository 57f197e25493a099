"""The flight as it is deployed, in processes of its own, on a loopback MAVLink link. Linux only."""

import functools
import math
import os
import pickle
import resource
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.errors import InputError
from edge.flight.supervisor import VisionJob, python_command
from edge.vision.model import Resources
from firmware_bridge.link.transport import open_transport
from spotwing.sim.runners import remote
from spotwing.sim.runners.frame_server import FrameServer
from spotwing.sim.runners.usage import Usage, family
from spotwing.sim.world.world import World


class ProcessFlight:
    """The scenario's clock starts with the flight's first message, or at `zero_s` if that is set before.

    Only a `live` flight serves its status page and prints its state.
    """

    def __init__(self, world: World, resources: Resources, live: bool = False) -> None:
        self.zero_s = math.inf  # on the monotonic clock
        self.usage = Usage()
        self._world, self._resources = world, resources
        self._scratch = tempfile.TemporaryDirectory(prefix="spotwing-")
        self._address = f"{self._scratch.name}/camera"
        self._frame_server = FrameServer(self._address, world, lambda: self.zero_s, live)
        self._port, status = _free_port(socket.SOCK_DGRAM), world.scenario.rig.status
        self._status = replace(status, port=_free_port(socket.SOCK_STREAM, status.port) if live else 0)
        self.link = open_transport(f"udp:127.0.0.1:{self._port}")
        self._process: subprocess.Popen[bytes] | None = None

    def now_s(self) -> float:
        return time.monotonic() - self.zero_s

    def start(self, now_s: float) -> None:
        scenario, resources, folder = self._world.scenario, self._resources, self._world.new_log()
        link = replace(scenario.rig.link, url=f"udpout:127.0.0.1:{self._port}")
        rig = replace(scenario.rig, link=link, status=self._status)
        equip = functools.partial(remote.equip, self._address, scenario.oracle)
        job = scenario.note and VisionJob(
            rig, scenario.note, folder, resources.threads, resources.memory_mb, resources.provider, equip
        )
        orders = Path(self._scratch.name, "orders")
        orders.write_bytes(pickle.dumps((rig, scenario.site, folder, job, scenario.wet)))
        self._process = subprocess.Popen(python_command(remote.__name__, str(orders)), stdin=subprocess.DEVNULL)
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(self._process.pid, cores[-resources.threads :])
        self.usage.watch(self._process.pid)

    def wait_until_up(self) -> None:
        """Wait for the flight's first message, which follows the loading of its model."""
        while not self.link.read():
            self._check_alive()
            time.sleep(0.005)
        self.zero_s = min(self.zero_s, time.monotonic())
        self.usage.start_counting()

    def step(self, now_s: float) -> None:
        self._check_alive()
        self._world.wire.relay(now_s, self.link)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def freeze(self, frozen: bool) -> None:
        self._signal(self.pids(), frozen)

    def hang_vision(self, hung: bool) -> None:
        self._signal(self.pids()[1:], hung)

    def fill_disk(self, full: bool) -> None:
        """Make every write to a file fail, as on a full disk."""
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        for pid in self.pids():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]) if full else usual)

    def close(self, now_s: float) -> None:
        self.usage.stop()
        if self._process is not None and self._process.poll() is None:
            self.freeze(False)
            self.fill_disk(False)
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout=10)
            self.kill()
        self._frame_server.close()
        self.link.close()
        self._scratch.cleanup()

    def pids(self) -> list[int]:
        """Return control, then vision."""
        return family(self._process.pid) if self._process else []

    def _signal(self, pids: list[int], stop: bool) -> None:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP if stop else signal.SIGCONT)

    def _check_alive(self) -> None:
        if self._process is not None and self._process.poll() is not None:
            raise InputError(f"the simulated flight stopped by itself, with status {self._process.returncode}.")


def _free_port(kind: socket.SocketKind, wanted: int = 0) -> int:
    """Return the wanted port of this machine or, if that is taken, any other."""
    with socket.socket(socket.AF_INET, kind) as probe:
        if kind == socket.SOCK_STREAM:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
