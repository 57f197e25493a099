"""Latency and memory with an RTSP stream twice as fast as the model, and the time to resume after a server restart.

    python -m bench.stream [MINUTES]

Needs MediaMTX on the path or in SPOTWING_MEDIAMTX. Each frame spells its number, so latency is measured from the moment
it was drawn. A sleep stands in for the model.
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from edge.camera.frames import Camera
from edge.camera.sources import open_camera
from edge.ground.optics import Lens
from edge.vision.memory import resident_mb
from tests.edge.camera.cameras import RtspCamera, next_frame, number_of, whole

SIZE = (640, 480)
FRAMES_PER_S = 20
MODEL_S = 0.1
RESTARTS = 10


def main() -> None:
    minutes = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(RtspCamera(Path(folder), FRAMES_PER_S, SIZE)) as server,
        closing(open_camera(Camera(server.url, FRAMES_PER_S), Lens(*SIZE), 5.0, 4.0)) as source,
    ):
        print("minute  looks  latency_median_ms  latency_p99_ms  stamp_spread_ms  resident_mb")
        for minute in range(1, minutes + 1):
            end_s, latencies_ms, stamps_ms = time.monotonic() + 60, [], []
            while time.monotonic() < end_s:
                frame = next_frame(source)
                taken_s = server.taken_s(number_of(whole(frame)))
                time.sleep(MODEL_S)
                latencies_ms.append(1000 * (time.monotonic() - taken_s))
                stamps_ms.append(1000 * (frame.stamp_s - taken_s))
            median, p99 = np.percentile(latencies_ms, (50, 99))
            spread = np.ptp(np.percentile(stamps_ms, (1, 99)))
            print(
                f"{minute:6} {len(stamps_ms):6} {median:18.0f} {p99:15.0f} {spread:16.1f} {resident_mb():12.1f}",
                flush=True,
            )
        resumed_s = []
        for restart in range(RESTARTS):
            server.stop()
            time.sleep(1 + 0.13 * restart)
            source.newest(time.monotonic())
            server.start()
            started_s = time.monotonic()
            next_frame(source)
            resumed_s.append(time.monotonic() - started_s)
        print(f"resumed after {np.median(resumed_s):.2f} s, at worst {max(resumed_s):.2f} s, in {RESTARTS} restarts")


if __name__ == "__main__":
    main()
