"""Times one backend on each form of a bundle's graphs: `python -m edge.inference.trial PROVIDER MODEL`."""

import gc
import sys
import time
from collections import Counter

import msgspec
import numpy as np

from edge.bundle.archive import Bundle, read_bundle
from edge.errors import InputError
from edge.inference.backends import BACKENDS
from edge.inference.selection import Trial
from edge.inference.session import OPEN_SESSIONS
from edge.vision import selfcheck
from edge.vision.loading import build_model
from edge.vision.model import Resources

SIZES_PX = ((640, 640), (320, 1280))  # a photo, and a flight's strip
ROUNDS = 5


def try_form(bundle: Bundle, provider: str, form: str) -> Trial | None:
    """Return None if the bundle has no graph of this form."""
    gc.collect()  # so that the last form's sessions are closed
    clock = time.perf_counter if BACKENDS[provider].gpu else time.process_time
    try:
        model = build_model(bundle, Resources(provider=provider, form=form))
        if not any(session.form == form for session in OPEN_SESSIONS):
            return None
        selfcheck.run_self_check(model, bundle)
        drawn, times_s = bundle.array(selfcheck.PICTURE, np.uint8), np.empty((len(SIZES_PX), ROUNDS))
        for row, (height, width) in zip(times_s, SIZES_PX, strict=True):
            rgb = drawn.take(np.arange(height), 0, mode="wrap").take(np.arange(width), 1, mode="wrap")
            for turn in range(ROUNDS):
                start_s = clock()
                model.scan(rgb, guess=True)
                row[turn] = clock() - start_s
    except InputError as error:
        return Trial(provider, form, fault=str(error).removeprefix(f"{bundle.source}: "))
    nodes = sum((session.runner.placement for session in OPEN_SESSIONS), Counter[str]())
    return Trial(provider, form, round(1000 * float(times_s.min(1).sum()), 2), dict(nodes))


if __name__ == "__main__":
    _, asked, name = sys.argv
    trials = (try_form(read_bundle(name), asked, form) for form in BACKENDS[asked].forms)
    print(msgspec.json.encode([trial for trial in trials if trial]).decode())
