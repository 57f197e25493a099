"""How late the valve loop runs in `demo --live`, unwatched and with four viewers: `python -m bench.plan.viewers`."""

import http.client
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from urllib.parse import urlsplit

PAUSES_S = {"/status.json": 0.2, "/frame.jpg": 0.5, "/coverage?0": 0.5}  # as the page asks
FIGURES = ("tick_late_p99_ms", "latency_p99_ms", "weed_hit")


def watch(address: str, path: str, flight: subprocess.Popen[str], answers: list[int]) -> None:
    while flight.poll() is None:
        with suppress(OSError, http.client.HTTPException), closing(http.client.HTTPConnection(address)) as page:
            page.request("GET", path)
            answers.append(len(page.getresponse().read()))
        time.sleep(PAUSES_S[path])


def main() -> None:
    for viewers in (0, 4):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "spotwing", "demo", "--live", "--json", "--out", out]
            flight = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            url = next(line.split()[-1] for line in flight.stderr or () if line.startswith("Status page"))
            answers: list[int] = []
            for path in [*PAUSES_S] * viewers:
                threading.Thread(target=watch, args=(urlsplit(url).netloc, path, flight, answers)).start()
            figures = json.loads(flight.communicate()[0])
        print(f"{viewers} viewers, {len(answers)} answers:", {name: round(figures[name], 3) for name in FIGURES})


if __name__ == "__main__":
    main()
