"""The simulator's side of the real-time camera: it renders what the flight's vision process asks for."""

import math
import mmap
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from edge.flight.channel import Channel
from edge.rig.geometry import path_in_frame
from edge.vision.evidence import Region
from spotwing.sim.autopilot import MockAutopilot
from spotwing.sim.runners.remote import preview_step_px
from spotwing.sim.world.camera import Exposure
from spotwing.sim.world.world import World

SPARE_PX = 64
OPENING_SPARE_PX = 256  # for a model's margin too
OPENING_S = (0.25, 0.35, 0.45, 0.55)  # when a flight has its first pose, and looks at all of the boom's path at once


class FrameServer:
    """A real camera's pixels are there on delivery. So that the flight's latency holds as little rendering as
    can be, each frame's likely part is rendered beforehand.
    """

    def __init__(self, address: str, world: World, zero_s: Callable[[], float], live: bool) -> None:
        shutter, renderer, rig = world.shutter, world.renderer, world.scenario.rig
        self._shutter, self._renderer, self._zero_s = shutter, renderer, zero_s
        self._label_renderer, self._coarse_previews = world.label_renderer, live and rig.aim.look == "boom"
        self._asked: list[Region] = []
        self._ready: dict[float, tuple[Region, NDArray[np.uint8]]] = {}  # by the time of exposure
        self._next, self._early_s = 0, 0.0
        if (
            isinstance(world.autopilot, MockAutopilot) and not world.scenario.oracle
        ):  # only its track is known before it is flown
            self._early_s = 0.5 / rig.camera.frames_per_s
            path = self._widened(Region(*map(int, path_in_frame(rig))), OPENING_SPARE_PX)
            for time_s in {shutter.exposed_s(int(time_s * rig.camera.frames_per_s)) for time_s in OPENING_S}:
                self._ready[time_s] = path, renderer.render(time_s, path)
        renderer.render(0.0, Region(0, 0, 16, 16))  # compiles the kernel
        # Buffers are filled now, since the first touch of a page costs more than rendering it.
        self._shared, self._room = os.memfd_create("pixels"), np.ones(3 * math.prod(renderer.size), np.uint8)
        os.write(self._shared, self._room.data)
        self._tray = np.frombuffer(mmap.mmap(self._shared, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE), np.uint8)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address)
        self._listener.listen()
        threading.Thread(target=self._serve, name="frames", daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        os.close(self._shared)

    def _serve(self) -> None:
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as connection:
                    socket.send_fds(connection, [b"."], [self._shared])
                    channel = Channel(connection)
                    while not channel.closed:
                        wait_s = self._shutter.exposed_s(self._next) - self._early_s + self._zero_s() - time.monotonic()
                        requests = channel.receive(min(max(wait_s, 0.0), 1.0) if self._asked else 1.0)
                        for kind, *arguments in requests:
                            channel.send(self._newest() if kind == "newest" else self._deliver(*arguments))
                        if wait_s <= 0 and self._asked and not requests:
                            self._render_ahead()

    def _newest(self) -> tuple[Exposure | None, float]:
        """Return the newest exposure, stamped on the monotonic clock, and when the next is due."""
        if (zero_s := self._zero_s()) == math.inf:
            return None, time.monotonic() + 0.01
        if exposure := self._shutter.newest(time.monotonic() - zero_s):
            exposure, self._next = exposure._replace(stamp_s=exposure.stamp_s + zero_s), exposure.number + 1
        return exposure, self._shutter.next_delivery_s() + zero_s

    def _deliver(self, exposed_s: float, region: Region, labels: bool) -> tuple[int, ...]:
        """Put the pixels where the flight can map them, and return their shape."""
        pixels = self._label_renderer.render(exposed_s, region) if labels else self._pixels(exposed_s, region)
        self._tray[: pixels.size].reshape(pixels.shape)[:] = pixels
        return pixels.shape

    def _pixels(self, exposed_s: float, region: Region) -> NDArray[np.uint8]:
        if region == (0, 0, *self._renderer.size) and self._coarse_previews:  # only the status page asks for that
            return self._renderer.render(exposed_s, region, self._tray, preview_step_px(*self._renderer.size))
        self._asked.append(region)
        if exposed_s in self._ready:
            (left, top, right, bottom), pixels = self._ready[exposed_s]
            if left <= region.left and top <= region.top and region.right <= right and region.bottom <= bottom:
                return pixels[region.top - top : region.bottom - top, region.left - left : region.right - left]
        return self._renderer.render(exposed_s, region, self._tray)

    def _render_ahead(self) -> None:
        largest = max(self._asked, key=lambda box: (box.right - box.left) * (box.bottom - box.top))
        likely, exposed_s = self._widened(largest, SPARE_PX), self._shutter.exposed_s(self._next)
        self._asked, self._ready = [], {time_s: each for time_s, each in self._ready.items() if time_s >= exposed_s}
        if exposed_s not in self._ready:
            self._ready[exposed_s] = likely, self._renderer.render(exposed_s, likely, self._room)

    def _widened(self, region: Region, by_px: int) -> Region:
        (left, top, right, bottom), (width, height) = region, self._renderer.size
        return Region(max(left - by_px, 0), max(top - by_px, 0), min(right + by_px, width), min(bottom + by_px, height))
