"""Whole fields in simulation, over seeds 0 to 4: `python -m bench.whole_fields DATA [CASE...]`.

DATA holds the data sets potato-field and potato-uav.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from spotwing.cli.console import print_table, say
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.conditions import CONDITIONS

POTATO_GSD_MM = 2.7
LOWEST = ("weed_hit", "weed_hit_under_boom", "plants_hit")
HIGHEST = ("area_sprayed", "dosed_twice", "dose_p99", "pass_dose_p99", "outside_m2")


def potato_field(conditions: str) -> Callable[[Path, int], Scenario]:
    world = CONDITIONS[conditions]
    return lambda data, seed: data_scenario(
        data / "potato-field", "soybean", gsd_mm=POTATO_GSD_MM, oracle=True, whole=True, conditions=world, seed=seed
    )


def potato_model(data: Path, seed: int) -> Scenario:
    return data_scenario(data / "potato-uav", "potato", whole=True, conditions=CONDITIONS["rough"], seed=seed)


CASES = {**{name: potato_field(name) for name in CONDITIONS}, "potato": potato_model}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    rows = []
    for case in arguments.cases:
        runs, missed = [], Counter[str]()
        for seed in arguments.seeds:
            figures = simulate(CASES[case](arguments.data, seed)).figures
            runs.append(figures)
            missed.update(figures["missed"])
            causes = (f"{cause} {share:.3f}" for cause, share in list(figures["missed"].items())[:3])
            say(", ".join([f"{case} {seed}", *(f"{name} {figures[name]:.3f}" for name in LOWEST + HIGHEST), *causes]))
        columns = {name: [run[name] for run in runs] for name in LOWEST + HIGHEST}
        cells = (
            f"{np.mean(each):.3f} / {(min if name in LOWEST else max)(each):.3f}" for name, each in columns.items()
        )
        rows.append(
            (case, *cells, ", ".join(f"{cause} {total / len(runs):.3f}" for cause, total in missed.most_common(3)))
        )
    print_table(("mean / worst", *LOWEST, *HIGHEST, "missed"), rows)


if __name__ == "__main__":
    main()
