"""A replay from what the user asks to change."""

from msgspec.structs import replace

from edge.errors import InputError
from edge.flight.startup import header_of, model_note
from edge.log.reader import FlightLog
from edge.rig.file import rig_from
from edge.rig.geometry import TICK_S
from edge.rig.schema import Rig
from edge.vision.loading import load_model
from edge.vision.memory import fit_budget
from edge.vision.model import Resources
from models.training.progress import Progress, quietly
from spotwing.maps.flights.losses import UNSYNCED_S, damage_of
from spotwing.replay.comparison import Comparison, compare
from spotwing.replay.markers import logged_scores, saved_frames
from spotwing.replay.rerun import rerun


def replay(
    log: FlightLog,
    rig: Rig | None = None,
    threshold: float | None = None,
    model: str | None = None,
    resources: Resources | None = None,
    progress: Progress = quietly,
) -> Comparison:
    flown, note = rig_from(log.header.rig, str(log.folder)), log.header.model
    rig = rig or flown
    if note is None and (threshold or model):
        raise InputError(f"{log.folder}: sprayed a prescription, so no model or threshold played a part.")
    if note and (rig.lens.width_px, rig.lens.height_px) != (flown.lens.width_px, flown.lens.height_px):
        raise InputError(f"--rig: its lens is not {flown.lens.width_px}x{flown.lens.height_px}, as this flight's was.")
    if threshold is not None:
        rig = replace(rig, products=tuple(replace(product, threshold=threshold) for product in rig.products))
    if model is not None and (other := model_note(replace(rig, model=model), "--model")):
        loaded = load_model(model, resources)
        fit_budget(loaded, 3 * rig.lens.width_px * rig.lens.height_px / 2**20)
        marker = saved_frames(log, rig, other, loaded)
    else:
        marker = logged_scores(rig, note)
    steps = rerun(log, flown, rig, marker, unchanged=rig == flown and model is None)
    result = compare(progress(steps, "Replaying", None), flown, rig, only_where_seen=model is not None)
    result.lost = list(damage_of([log]))
    if not result.ticks + result.unchecked:
        raise InputError(
            " ".join(result.lost) or f"{log.folder}: was cut before its first tick. Nothing can be replayed."
        )
    if (blind_s := result.unchecked * TICK_S) > UNSYNCED_S:
        result.lost.append(
            f"{log.folder}: vision's log is missing for the last {blind_s:.1f} s, which were not replayed."
        )
    current = header_of(flown, note, wet=False, simulated=False)
    if (log.header.software, log.header.format_version) != (current.software, current.format_version):
        result.flown_by = f"{log.header.software}, log format {log.header.format_version}"
    return result
