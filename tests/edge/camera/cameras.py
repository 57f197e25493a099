"""Stand-ins for cameras: numbered frames, video files, and a real RTSP server on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
from fractions import Fraction

import av
import numpy as np

from edge.vision.evidence import Region

PASSWORD = "hunter2"
BITS = 16


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return result


def next_frame(source):
    return wait_for(lambda: source.newest(time.monotonic()))


def whole(frame):
    return frame.pixels([Region(0, 0, 16_384, 16_384)])


def numbered(number, width=128, height=96):
    """Return an orange picture whose top half spells the number in bars that survive compression."""
    rgb = np.full((height, width, 3), (200, 120, 40), np.uint8)
    rgb[: height // 2] = np.repeat(255 * (number >> np.arange(BITS) & 1), width // BITS)[None, :, None]
    return rgb


def number_of(rgb):
    bar = rgb.shape[1] // BITS
    return int(((rgb[8, bar // 2 :: bar, 1] > 128) << np.arange(BITS)).sum())


def write_video(path, pictures, rate=25, codec="libx264", **options):
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for rgb in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode())
    return path


def mediamtx():
    return os.environ.get("SPOTWING_MEDIAMTX") or shutil.which("mediamtx")


class RtspCamera:
    """MediaMTX, and a thread that publishes numbered H.264 frames to it whenever it is up."""

    def __init__(self, folder, rate=20, size=(128, 96)):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"rtsp://farmer:{PASSWORD}@127.0.0.1:{self.port}/field"
        self._settings = folder / "mediamtx.yml"
        self._settings.write_text(
            f"rtspAddress: 127.0.0.1:{self.port}\nrtspTransports: [tcp]\nlogLevel: error\n"
            "rtmp: no\nhls: no\nwebrtc: no\nsrt: no\npaths: {all_others: }\n"
            f"authInternalUsers: [{{user: farmer, pass: {PASSWORD}, "
            "permissions: [{action: publish}, {action: read}]}]"
        )
        self._rate, self._size, self._stop = rate, size, threading.Event()
        self._started_s = time.monotonic()
        self.start()
        self._thread = threading.Thread(target=self._publish, daemon=True)
        self._thread.start()

    def taken_s(self, number):
        return self._started_s + number / self._rate

    def start(self):
        self._server = subprocess.Popen([mediamtx(), self._settings], stdout=subprocess.DEVNULL)

    def stop(self):
        self._server.kill()
        self._server.wait()

    def close(self):
        self._stop.set()
        self.stop()
        self._thread.join()

    def _publish(self):
        while not self._stop.wait(0.1):
            with contextlib.suppress(av.FFmpegError), av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as link:
                options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(self._rate), "threads": "1"}
                stream = link.add_stream("libx264", rate=self._rate, options=options)
                stream.width, stream.height = self._size
                link.start_encoding()
                first = number = int((time.monotonic() - self._started_s) * self._rate) + 1
                while not self._stop.wait(max(self.taken_s(number) - time.monotonic(), 0)):
                    frame = av.VideoFrame.from_ndarray(numbered(number, *self._size), "rgb24")
                    frame.pts, frame.time_base = number - first, Fraction(1, self._rate)
                    link.mux(stream.encode(frame))
                    number += 1
