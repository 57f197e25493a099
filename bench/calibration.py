"""Whether `calibrate mount` finds errors hidden from the reference rig, and what that does to the spray.

    python -m bench.calibration DATA [SEEDS]

The simulated camera is turned 3° about each axis and stamps 80 ms late. Spray is scored with the oracle on DATA.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from edge.ground.optics import Mount
from edge.log.reader import FlightLog
from spotwing.calibration.mount import fit_mount
from spotwing.calibration.sightings import poses_of, saved_looks, sightings_in
from spotwing.setup.reference import reference_rig
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from tests.spotwing.calibration.marker_flight import SPEEDS_M_S, fly_over_markers

A4_MARKER_PX = 24


def main() -> None:
    data, seeds = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1
    believed = reference_rig()
    true = replace(believed, mount=Mount("fixed", -3.0, 3.0, 3.0), camera=replace(believed.camera, delay_ms=80.0))
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            log = FlightLog(fly_over_markers(believed, true, Path(folder), SPEEDS_M_S, A4_MARKER_PX, seed))
            sightings = sightings_in(log, saved_looks(log), believed.lens, print)
            fit = fit_mount(believed, sightings, poses_of(log), "flight")
        print(f"seed {seed}:", *(f"{key} {value} ±{fit.errors[key]:.2f}" for key, value in fit.values.items()))
        *angles_deg, delay_ms = fit.values.values()
        calibrated = replace(
            believed, mount=Mount("fixed", *angles_deg), camera=replace(true.camera, delay_ms=delay_ms)
        )
        scenario = data_scenario(data, "demo", oracle=True, seed=seed)
        for name, rig in {"uncalibrated": believed, "calibrated": calibrated, "true values": true}.items():
            figures = simulate(dataclasses.replace(scenario, rig=rig, true_rig=true)).figures
            print(
                f"  {name:13}",
                *(f"{key} {figures[key]:.3f}" for key in ("weed_hit", "area_sprayed", "placement_p95_m")),
            )


if __name__ == "__main__":
    main()
