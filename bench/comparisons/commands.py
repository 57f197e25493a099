"""Whole commands, start-up included, on small and large inputs."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.frames import field_frames
from bench.harness import THREAD_VARIABLES, Setup
from bench.tables import markdown
from edge.camera.photos import find_photos

# The child reports its own peak, since the one that the kernel hands its parent includes the parent's.
MEASURED = """
import atexit, sys
from spotwing.cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0], file=sys.stderr))
main()
"""
FOLDER_PHOTOS = 60
MOST_RUNS = 5
ENOUGH_S = 4.0


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    small, frames = find_photos(setup.data / "soybean/test/images"), field_frames(setup)
    many = _linked(small, 1000, setup.scratch / "small-photos")
    large = _linked(frames, FOLDER_PHOTOS, setup.scratch / "large-photos")
    commands: dict[str, list[object]] = {
        "`--help`": ["--help"],
        "`inspect soybean`": ["inspect", "soybean"],
        "`scan`, one 640 px photo": ["scan", small[0]],
        "the same, `--model green`": ["scan", small[0], "--model", "green"],
        "the same, `--model soybean-spn`": ["scan", small[0], "--model", "soybean-spn"],
        "`scan`, 1,000 photos of 640 px": ["scan", many],
        "`scan`, one 12 MP photo": ["scan", frames[1]],
        "the same, `--memory-mb 192`": ["scan", frames[1], "--memory-mb", 192],
        "the same, `--gsd-mm 1.2` (decoded at half size)": ["scan", frames[1], "--gsd-mm", 1.2],
        "the same, `--out`": ["scan", frames[1], "--out", setup.scratch / "scanned"],
        "`scan`, one 48 MP photo": ["scan", field_frames(setup, 8000, 6000)[1]],
        f"`scan`, {FOLDER_PHOTOS} photos of 12 MP": ["scan", large],
        "the same, `--threads 2`": ["scan", large, "--threads", 2],
        "`eval soybean`, 112 photos": ["eval", "soybean", setup.data / "soybean"],
    }
    yield "Whole commands", time_commands(commands, setup)


def time_commands(commands: dict[str, list[object]], setup: Setup) -> str:
    """Run the commands in turn, the slow ones only twice, and return their table."""
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(min(setup.rounds, MOST_RUNS)):
        for name, arguments in commands.items():
            if len(runs[name]) < 2 or sum(seconds for seconds, _ in runs[name]) < ENOUGH_S:
                runs[name].append(run_command(arguments))
    rows = [
        (name, f"{np.median(each, 0)[0]:.2f}", f"{np.max(each, 0)[1]:.0f}", len(each)) for name, each in runs.items()
    ]
    return markdown(("`spotwing …`", "Median seconds", "Peak MB", "Runs"), rows)


def _linked(photos: list[Path], count: int, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for number in range(count):
        if not (link := folder / f"{number}.jpg").exists():
            link.symlink_to(photos[number % len(photos)])
    return folder


def run_command(arguments: list[object]) -> tuple[float, float]:
    """Return a command's seconds and peak megabytes."""
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    start_s = time.perf_counter()
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    expected = (0, 1) if arguments[0] == "doctor" else (0,)  # it has no vehicle; for others, 1 is a skipped input
    if done.returncode not in expected or "Traceback" in done.stderr:
        raise RuntimeError(f"spotwing {arguments[0]} failed:\n{done.stderr}")
    return time.perf_counter() - start_s, int(done.stderr.split()[-1]) / 1024
