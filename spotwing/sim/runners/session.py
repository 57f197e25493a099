"""A simulation as the commands run it: in a scratch folder, whose log is kept only on request."""

import dataclasses
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge.files import replacing
from edge.flight.perception.step import FlightModel
from edge.log.reader import FlightLog
from edge.log.records import HEADER_NAME
from edge.log.writer import claim_flight_folder
from edge.vision.loading import load_model
from edge.vision.model import Resources
from spotwing.pages.report.truth import SCORES_NAME
from spotwing.sim.faults import Fault
from spotwing.sim.runners.flight import Outcome, Progress, fly_realtime, fly_virtual
from spotwing.sim.runners.saved_frames import save_frames
from spotwing.sim.scenario import Scenario
from spotwing.sim.scoring.picture import PICTURE_NAME, save_pictures
from spotwing.sim.scoring.scores import for_json
from spotwing.sim.world.oracle import Oracle


def in_scratch(scenario: Scenario, fly: Callable[[Scenario], Outcome], out: Path | None = None) -> Outcome:
    """Fly with a log folder of its own, so that simulated spray never enters a real record of treated ground."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="spotwing-") as scratch:
        rig = replace(scenario.rig, log=replace(scenario.rig.log, folder=scratch))
        outcome = fly(dataclasses.replace(scenario, rig=rig))
        kept = [] if out is None else [_keep(log, out) for log in outcome.logs]
    for log in kept:
        save_frames(scenario, FlightLog(log))
    if kept:
        save_pictures(outcome.ground, kept[0])
        with replacing(kept[0] / SCORES_NAME) as path:
            path.write_bytes(msgspec.json.encode(for_json(outcome.figures)))
    return dataclasses.replace(outcome, logs=kept)


def simulate(
    scenario: Scenario,
    resources: Resources | None = None,
    *,
    realtime: bool = False,
    fault: Fault | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
    live: bool = False,
) -> Outcome:
    """`live` flies in real time with the rig's status page."""
    allowed = resources or Resources()
    # A memory budget is the flight's, so it can only be kept where the flight runs apart from the simulator.
    if realtime or live or allowed.memory_mb or (fault and fault.real_processes):
        return in_scratch(
            scenario, lambda moved: fly_realtime(moved, allowed, fault, progress=progress, live=live), out
        )
    model: FlightModel | None = None
    if scenario.note is not None:
        model = Oracle(scenario.note.classes) if scenario.oracle else load_model(scenario.rig.model, allowed)
    return in_scratch(scenario, lambda moved: fly_virtual(moved, model, fault, progress=progress), out)


def _keep(log: Path, out: Path) -> Path:
    """Move a log into `out` itself, or into a new folder inside it if that would replace anything."""
    taken = any(
        (out / name).exists() for name in (HEADER_NAME, PICTURE_NAME, "report.html", "control.log", "flight.tlog")
    )
    folder = claim_flight_folder(out) if taken else out
    for path in sorted(log.iterdir(), key=lambda path: path.name == HEADER_NAME):
        shutil.move(path, folder / path.name)
    return folder
