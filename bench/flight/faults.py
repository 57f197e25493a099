"""How long valves stay open after each fault, in seeded runs on the mock: `python -m bench.flight.faults [NAME...]`.

A weed runs the length of the field, so a valve always has reason to be open, and speeds go down to 1 m/s, where ground
already seen outlasts every timeout. The camera is small, since its pixels play no part.
"""

import argparse
import dataclasses
import functools
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from msgspec.structs import replace

from edge.ground.optics import Lens
from spotwing.cli.console import print_table
from spotwing.setup.reference import reference_rig
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.session import simulate
from spotwing.sim.scenario import one_pass
from spotwing.sim.world.oracle import oracle_note

CLASSES = ("soil", "soybean", "grass", "broadleaf")
FIELD_S = 5


def one_run(name: str, seed: int) -> tuple[float, bool, float]:
    """Return how long a valve stayed open, whether spraying resumed, and the share of ground dosed twice."""
    speed_m_s = 1 + seed % 5
    rig = replace(reference_rig(speed_m_s), lens=Lens(960, 720, 400.0))
    ribbon = np.random.default_rng(seed).integers(40, 200, (100 * speed_m_s * FIELD_S, 200, 4), dtype=np.uint8)
    ribbon[..., 3] = 0
    ribbon[:, 120:130, 3] = CLASSES.index("grass")
    scenario = one_pass(ribbon, CLASSES, 10.0, rig, oracle_note(CLASSES, "soybean"), seed=seed, advance_px=200)
    outcome = simulate(dataclasses.replace(scenario, oracle=True), fault=FAULTS[name])
    resumed = max(pulse.close_s for pulse in outcome.pulses) > scenario.over_field_s[1]
    return outcome.figures["open_after_fault_ms"], resumed, outcome.figures["dosed_twice"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FAULTS))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    rows = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name in arguments.names:
            runs = pool.map(functools.partial(one_run, name), range(arguments.runs))
            open_ms, resumed, twice = zip(*runs, strict=True)
            rows.append((name, round(np.median(open_ms)), round(max(open_ms)), sum(resumed), max(twice)))
    print_table(("fault", "median ms", "longest ms", "resumed", "dosed twice"), rows)


if __name__ == "__main__":
    main()
