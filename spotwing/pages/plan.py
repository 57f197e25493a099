"""plan.html: the passes, what they leave out, and each sortie's time and litres."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge.ground.grid import cells_of
from edge.ground.pose import Points
from edge.ground.zones.permitted import Zones
from edge.rig.schema import Rig
from spotwing.pages.tiles import CellBlock
from spotwing.pages.viewer import Marker, Scene, write_page
from spotwing.planning.files import mission_names
from spotwing.planning.items import is_px4
from spotwing.planning.missions import FieldPlan

BLOCK = 256


def write_plan_page(path: Path, plan: FieldPlan, rig: Rig) -> None:
    job, sorties, files = plan.job, dict(enumerate(plan.sorties, 1)), mission_names(plan)
    scene = Scene(job.frame)
    scene.areas("May be sprayed", job.sprayable, "#79b860", width_px=0.5)
    if plan.uncovered:
        cell_m = math.sqrt(max(leftover.each_m2 for leftover in plan.uncovered))
        points = np.concatenate([leftover.points for leftover in plan.uncovered])
        scene.cells("Ground", cell_m, _blocks(points, cell_m), {1: ("out of reach", "#d7263d")})
    scene.zones(Zones(job.fields, job.keep_out))
    fences = [np.r_[sortie.outlines.inclusion, sortie.outlines.inclusion[:1]] for sortie in sorties.values()]
    scene.lines("Geofence", fences, "#a03cc8", groups=list(sorties))

    passes, groups = [], []
    homes: dict[complex, list[int]] = defaultdict(list)
    for number, sortie in sorties.items():
        passes += [np.array(each[:2]) for each in sortie.trip.passes]
        groups += [number] * len(sortie.trip.passes)
        homes[sortie.trip.home].append(number)
    apart_m, turns = plan.pattern.spacing_m, [sortie.trip.track for sortie in plan.sorties]
    scene.lines("Turns and transit", turns, "#777777", width_px=1, groups=list(sorties), apart_m=apart_m)
    scene.lines("Passes", passes, "#1c5fb0", arrows=True, groups=groups, apart_m=apart_m)
    markers = [Marker(home, "Home", {"Sorties": ", ".join(map(str, numbers))}) for home, numbers in homes.items()]
    scene.markers("Take-off", "#000000", markers, labelled=True)
    name = Path(rig.field.prescription or rig.field.boundary or "prescription").stem
    autopilot = "PX4" if is_px4(rig) else "ArduPilot"
    write_page(path, "plan.html", name=name, plan=plan, rig=rig, scene=scene, files=files, autopilot=autopilot)


def _blocks(points: Points, cell_m: float) -> Iterator[CellBlock]:
    rows, columns = cells_of(points, cell_m)
    squares = rows // BLOCK + 1j * (columns // BLOCK)
    for square in np.unique(squares):
        block, own = np.zeros((BLOCK, BLOCK), np.uint8), squares == square
        block[rows[own] % BLOCK, columns[own] % BLOCK] = 1
        yield int(square.real) * BLOCK, int(square.imag) * BLOCK, block
