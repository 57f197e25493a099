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
from edge.vision.evidence import Region
from spotwing.sim.camera import Exposure, Shutter
from spotwing.sim.rendering import Renderer

SPARE_PX = 64


class Darkroom:
    """A real camera's pixels are there on delivery. So that the flight's latency holds as little rendering as
    can be, each frame's likely part is rendered between its exposure and its delivery.
    """

    def __init__(self, address: str, shutter: Shutter, renderer: Renderer, zero_s: Callable[[], float]) -> None:
        self._shutter, self._renderer, self._zero_s = shutter, renderer, zero_s
        self._asked: list[Region] = []
        self._ready: tuple[float, Region, NDArray[np.uint8]] | None = None
        self._next = 0
        renderer.render(0.0, Region(0, 0, 16, 16))  # compiles the kernel
        # Buffers are filled now, since the first touch of a page costs more than rendering it.
        self._shared, self._room = os.memfd_create("pixels"), np.ones(3 * math.prod(renderer.size), np.uint8)
        os.write(self._shared, self._room.data)
        self._tray = np.frombuffer(mmap.mmap(self._shared, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE), np.uint8)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address)
        self._listener.listen()
        threading.Thread(target=self._serve, name="darkroom", daemon=True).start()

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
                        wait_s = self._shutter.exposed_s(self._next) + self._zero_s() - time.monotonic()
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

    def _deliver(self, exposed_s: float, region: Region) -> tuple[int, ...]:
        """Put the pixels where the flight can map them, and return their shape."""
        pixels = self._pixels(exposed_s, region)
        self._tray[: pixels.size].reshape(pixels.shape)[:] = pixels
        return pixels.shape

    def _pixels(self, exposed_s: float, region: Region) -> NDArray[np.uint8]:
        self._asked.append(region)
        if self._ready is not None and self._ready[0] == exposed_s:
            _, (left, top, right, bottom), pixels = self._ready
            if left <= region.left and top <= region.top and region.right <= right and region.bottom <= bottom:
                return pixels[region.top - top : region.bottom - top, region.left - left : region.right - left]
        return self._renderer.render(exposed_s, region, self._tray)

    def _render_ahead(self) -> None:
        left, top, right, bottom = max(self._asked, key=lambda box: (box.right - box.left) * (box.bottom - box.top))
        (width, height), exposed_s = self._renderer.size, self._shutter.exposed_s(self._next)
        likely = Region(
            max(left - SPARE_PX, 0),
            max(top - SPARE_PX, 0),
            min(right + SPARE_PX, width),
            min(bottom + SPARE_PX, height),
        )
        self._asked, self._ready = [], (exposed_s, likely, self._renderer.render(exposed_s, likely, self._room))
