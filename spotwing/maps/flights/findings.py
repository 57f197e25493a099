"""What a flight's camera saw, or what its prescription said of the ground under the boom."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.class_names import class_bits, name_key
from edge.flight.perception.patches import sightings_of, targets_of, view_of
from edge.ground.cell_set import CellSet, keys_of, rows_and_columns
from edge.ground.grid import Indices
from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Floats, Pose
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, SEEN
from edge.ground.zones.prescription import Prescription
from edge.log.cells import FIRST_CLASS_RUN, RUN, SEEN_RUN, Runs, packed_cells
from edge.log.records import ModelNote
from edge.rig.schema import Rig
from models.training.progress import Progress
from spotwing.maps.flights.ticks import Part

NO_RUNS = np.zeros(0, RUN)


class Findings(NamedTuple):
    looked: CellSet
    seen: CellSet
    weeds: dict[str, CellSet]  # by class. A weed that any look found stays
    runs: Runs = NO_RUNS  # of the weeds, with their scores


class Looks(NamedTuple):
    exposed_s: Floats  # of all of them, on the flight's clock
    poses: Floats  # of those that have one: the part's index, then a Pose on its own clock
    counts: Indices  # of runs, for each pose
    runs: Runs  # in their part's own metres


def weed_classes(rig: Rig, note: ModelNote | None) -> list[str]:
    if note is not None:
        return [note.classes[index] for index in targets_of(rig, note).lowest]
    return list({name_key(name): name for product in rig.products for name in product.classes}.values())


def read_looks(parts: Sequence[Part], rig: Rig, note: ModelNote | None, cell_m: float, progress: Progress) -> Looks:
    """A look is placed again only if the log does not have its cells at this size."""
    thresholds = targets_of(rig, note).lowest if note else {}
    exposed_s, poses, counts, packed = array("d"), array("d"), array("q"), bytearray()
    for index, part in enumerate(parts):
        for look in progress(part.log.looks(), "Findings", None):
            exposed_s.append(look.exposed_s + part.later_s)
            if look.pose is not None:
                cells = look.cells
                if cells is None or abs(cell_m - rig.aim.cell_m) > 1e-9:
                    cells = packed_cells(sightings_of(look.patches, view_of(look, rig), cell_m), thresholds)
                poses.append(index)
                poses.extend(look.pose)
                counts.append(len(cells) // RUN.itemsize)
                packed += cells
    table = np.frombuffer(poses).reshape(-1, 1 + len(Pose._fields))
    return Looks(np.frombuffer(exposed_s), table, np.frombuffer(counts, np.int64), np.frombuffer(packed, RUN))


def camera_findings(runs: Runs, note: ModelNote, classes: Sequence[str]) -> Findings:
    kinds, starts = runs["kind"], keys_of(runs["row"], runs["column"])
    ends = starts + runs["length"]
    masks = [kinds <= SEEN_RUN, kinds == SEEN_RUN]
    masks += [kinds == FIRST_CLASS_RUN + note.classes.index(name) for name in classes]
    looked, seen, *weeds = (CellSet(starts[mask], ends[mask]) for mask in masks)
    return Findings(looked, seen, dict(zip(classes, weeds, strict=True)), runs[kinds >= FIRST_CLASS_RUN])


def prescribed_findings(
    prescription: Prescription, passed: CellSet, chart: LocalFrame, cell_m: float, rig: Rig, classes: Sequence[str]
) -> Findings:
    treats = [class_bits(product.classes, classes) for product in rig.products]
    flags_of = [LOOKED, SEEN] + [
        sum(FIRST_PRODUCT << product for product, bits in enumerate(treats) if bits >> index & 1)
        for index in range(len(classes))
    ]
    pieces: list[list[CellSet]] = [[] for _ in flags_of]
    for part in passed.parts():
        keys = part.keys()
        degrees = chart.to_degrees(*((axis + 0.5) * cell_m for axis in rows_and_columns(keys)))
        north_m, east_m = prescription.local_frame.to_metres(*degrees)
        flags = prescription.flags_on_chart(north_m + 1j * east_m)
        for own, flag in zip(pieces, flags_of, strict=True):
            own.append(CellSet.of_cells(keys[flags & flag != 0]))
    looked, seen, *weeds = map(CellSet.union, pieces)
    return Findings(looked, seen, dict(zip(classes, weeds, strict=True)))
