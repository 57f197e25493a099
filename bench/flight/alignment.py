"""What alignment recovers of a camera that is 3° off about each axis and 60 ms late, and what it costs.

    python -m bench.flight.alignment DATA/soybean [MODEL]

The errors are those after one start and one turn, as the strip begins. The cost is with MODEL, in rough conditions.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from msgspec.structs import replace

from edge.flight.control.step import Control
from edge.flight.perception.aligner import Aligner
from edge.flight.perception.step import Vision
from edge.ground.alignment.wind import WindEstimator
from edge.ground.optics import Mount
from edge.log.reader import FlightLog
from spotwing.setup.reference import reference_rig
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from spotwing.sim.world.conditions import CONDITIONS
from spotwing.sim.world.rendering import Renderer

SIGNS = ((1, 1, 1), (-1, -1, -1), (1, -1, 1), (-1, 1, -1), (1, 1, -1))  # by seed


def recovery(data: Path) -> None:
    for seed, signs in enumerate(SIGNS):
        rig, angles = reference_rig(), [3.0 * sign for sign in signs]
        true = replace(rig, mount=Mount("fixed", *angles), camera=replace(rig.camera, delay_ms=60.0))
        scenario = data_scenario(data, "demo", oracle=True, true_rig=true, seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            figures = simulate(scenario, out=Path(folder)).figures
            looks = [look for look in FlightLog(Path(folder)).looks() if look.exposed_s < scenario.over_field_s[0]]
        found = [look.estimate.values for look in looks if look.estimate][-1]
        print(
            f"seed {seed}: weed_hit {figures['weed_hit']:.3f} at {figures['area_sprayed']:.3f}; "
            f"off by {np.abs(np.subtract(found[:3], angles)).max():.2f}° and {abs(found[4] - 60):.1f} ms"
        )


def cost(data: Path, model: str) -> None:
    """Each step is charged its own time, less that of the steps inside it."""
    spent_s, inside_s = Counter[str](), [0.0]

    def timed(owner: type, name: str) -> Any:
        method = getattr(owner, name)

        def wrapper(*arguments: Any, **options: Any) -> Any:
            started_s = time.process_time()
            inside_s.append(0.0)
            result = method(*arguments, **options)
            took_s = time.process_time() - started_s
            spent_s[owner.__name__] += took_s - inside_s.pop()
            inside_s[-1] += took_s
            return result

        return mock.patch.object(owner, name, wrapper)

    scenario = data_scenario(data, model, conditions=CONDITIONS["rough"])
    with (
        timed(Control, "step"),
        timed(Vision, "step"),
        timed(Aligner, "step"),
        timed(WindEstimator, "add"),
        timed(Renderer, "render"),
    ):
        simulate(scenario)
    del spent_s["Renderer"]
    print(*(f"{name} {seconds / spent_s.total():.1%} ({seconds:.2f} s)" for name, seconds in spent_s.items()), sep=", ")


if __name__ == "__main__":
    recovery(Path(sys.argv[1]))
    cost(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "soybean")
