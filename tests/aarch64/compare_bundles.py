"""Compares the built-in models' answers between two machines. It needs only the base install.

    python compare_bundles.py save FOLDER       on one
    python compare_bundles.py check FOLDER      on the other
"""

import platform
import sys
import time
from pathlib import Path

import numpy as np

import spotwing
from edge.bundle.archive import read_bundle
from edge.bundle.builtins import builtin_names
from edge.vision import selfcheck

MOST_PIXELS_APART = 0.01


def answers(name):
    """Loading checks the bundle's own picture, so this one is upside down: an input that export never saw."""
    bundle = read_bundle(name)
    picture = np.ascontiguousarray(bundle.array(selfcheck.PICTURE, np.uint8, selfcheck.PICTURE_SHAPE)[::-1])
    tolerance = bundle.array(selfcheck.TOLERANCE, np.float32, ())
    model = spotwing.load(name)
    findings = model.scan(picture)
    mask = np.zeros(1) if findings.mask is None else findings.mask
    names = [findings.class_name or "", *sorted(box.class_name for box in findings.boxes or ())]
    return {"raw": model.probe(picture), "mask": mask, "names": np.array(names), "tolerance": tolerance}


def agrees(name, ours, theirs):
    raw_apart, pixels_apart = selfcheck.mismatch(theirs["raw"], ours["raw"]), np.mean(ours["mask"] != theirs["mask"])
    same_names = np.array_equal(ours["names"], theirs["names"])
    print(f"{name}: outputs {raw_apart:.3%} apart, pixels {pixels_apart:.3%}, same classes: {same_names}", end="")
    return raw_apart <= ours["tolerance"] and pixels_apart <= MOST_PIXELS_APART and same_names


def main(action, folder):
    Path(folder).mkdir(exist_ok=True)
    different = []
    for name in builtin_names():
        started_s, path = time.monotonic(), Path(folder) / f"{name}.npz"
        if action == "save":
            np.savez(path, **answers(name))
        else:
            different += [] if agrees(name, answers(name), np.load(path)) else [name]
            print(f" ({time.monotonic() - started_s:.0f} s)", flush=True)
    if different:
        sys.exit(f"On {platform.machine()}, these answer differently: {', '.join(different)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
