"""Whole fields in simulation, over seeds 0 to 4: `python -m bench.flight.whole_fields DATA [CASE...]`.

DATA holds the data sets potato-field and potato-uav.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.spray.boom import Aim
from spotwing.cli.console import print_table, say
from spotwing.setup.reference import SPEED_M_S, reference_rig
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.conditions import CONDITIONS, ROUGH

POTATO_GSD_MM = 2.7
CASES = (*CONDITIONS, "potato")  # the oracle under each of the conditions, and the real model under rough ones
LOWEST = ("weed_hit", "weed_hit_under_boom", "plants_hit")
HIGHEST = ("area_sprayed", "dosed_twice", "dose_p99", "pass_dose_p99", "outside_m2")


def scenario_of(case: str, data: Path, seed: int, speed_m_s: float, forward_deg: float, worth: float) -> Scenario:
    world, rig, oracle = CONDITIONS.get(case, ROUGH), reference_rig(speed_m_s, ("weed",)), case != "potato"
    mount = replace(rig.mount, pitch_deg=rig.mount.pitch_deg + forward_deg)
    rig = replace(rig, mount=mount, limits=replace(rig.limits, fix_type=world.fix_type), aim=Aim(seam_worth=worth))
    field, model = ("potato-field", "green") if oracle else ("potato-uav", "potato")
    return data_scenario(
        data / field, model, rig, gsd_mm=POTATO_GSD_MM, oracle=oracle, whole=True, conditions=world, seed=seed
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--speed", type=float, default=SPEED_M_S)
    parser.add_argument("--forward-deg", type=float, default=0.0, help="tilts the camera forward")
    parser.add_argument("--seam-worth", type=float, default=Aim().seam_worth)
    arguments = parser.parse_args()
    rows = []
    for case in arguments.cases:
        runs, missed = [], Counter[str]()
        for seed in arguments.seeds:
            changes = arguments.speed, arguments.forward_deg, arguments.seam_worth
            figures = simulate(scenario_of(case, arguments.data, seed, *changes)).figures
            runs.append(figures)
            missed.update({cause: share / len(arguments.seeds) for cause, share in figures["missed"].items()})
            shown = [*((name, figures[name]) for name in LOWEST + HIGHEST), *list(figures["missed"].items())[:3]]
            say(f"{case} {seed}: {_listed(shown)}")
        columns = [([run[name] for run in runs], min if name in LOWEST else max) for name in LOWEST + HIGHEST]
        cells = (f"{np.mean(values):.3f} / {worst(values):.3f}" for values, worst in columns)
        rows.append((case, *cells, _listed(missed.most_common(3))))
    print_table(("mean / worst", *LOWEST, *HIGHEST, "missed"), rows)


def _listed(figures: list[tuple[str, float]]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in figures)


if __name__ == "__main__":
    main()
