"""Compares each built-in model's answers, and a short simulated flight, between two machines' base installs.

python compare.py save FOLDER      on one, with SPOTWING_DATA set
python compare.py check FOLDER     on the other
"""

import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import spotwing
from edge.bundle.archive import read_bundle
from edge.bundle.builtins import builtin_names
from edge.vision import selfcheck

FLIGHT = "a flight"
FLOWN_FRAMES = 3
MOST_APART = 0.01  # of a mask's pixels, and of a flight's shares
# The two that compile most go first, side by side.
JOBS = [FLIGHT, *sorted(builtin_names(), key=lambda name: name != "demo")]


def model_answers(name):
    """Loading checks the bundle's own picture, so this one is upside down: an input that export never saw."""
    picture = read_bundle(name).array(selfcheck.PICTURE, np.uint8, selfcheck.PICTURE_SHAPE)[::-1].copy()
    model = spotwing.load(name)
    findings = model.scan(picture)
    names = [findings.class_name or "", *sorted(box.class_name for box in findings.boxes or ())]
    return {"raw": model.probe(picture), "mask": 0 if findings.mask is None else findings.mask, "names": names}


def flight_answers(folder):
    from spotwing.sim.inputs import data_scenario
    from spotwing.sim.runners.session import simulate

    figures = simulate(data_scenario(folder / "field", "soybean")).figures
    return {name: figures[name] for name in ("weed_hit", "area_sprayed")}


def lay_out_field(folder):
    data = Path(os.environ["SPOTWING_DATA"]) / "soybean"
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for path in sorted((data / "test" / kind).iterdir())[:FLOWN_FRAMES]:
            shutil.copyfile(path, folder / kind / path.name)
    shutil.copyfile(data / "classes.txt", folder / "classes.txt")


def compare(job, ours, theirs):
    """Return whether they agree, and how closely."""
    if job == FLIGHT:
        close = all(abs(ours[name] - theirs[name]) <= MOST_APART for name in ours)
        words = ", ".join(f"{name} {ours[name]:.3f} against {theirs[name]:.3f}" for name in ours)
        return close and ours["weed_hit"] > 0.5, words
    raw, pixels = selfcheck.mismatch(theirs["raw"], ours["raw"]), np.mean(ours["mask"] != theirs["mask"])
    same = np.array_equal(ours["names"], theirs["names"])
    close = raw <= read_bundle(job).array(selfcheck.TOLERANCE, np.float32, ()) and pixels <= MOST_APART and same
    return close, f"outputs {raw:.3%} apart, pixels {pixels:.3%}, {'the same' if same else 'other'} classes"


def run(action, folder, job):
    started_s, path = time.process_time(), folder / f"{job}.npz"
    answers = flight_answers(folder) if job == FLIGHT else model_answers(job)
    if action == "save":
        np.savez(path, **answers)
        return True
    close, words = compare(job, answers, np.load(path))
    print(f"{'ok' if close else 'DIFFERENT'}  {job}: {words} ({time.process_time() - started_s:.0f} s)", flush=True)
    return bool(close)


def main(action, folder):
    if action == "save":
        lay_out_field(folder / "field")
    # Forked, since an emulated program cannot start another.
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        return all(list(pool.map(partial(run, action, folder), JOBS)))


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], Path(sys.argv[2])))
