"""A replay from what the user asks to change."""

from msgspec.structs import replace

from edge.errors import InputError
from edge.flight.startup import model_note
from edge.log.reader import FlightLog
from edge.rig.file import rig_from
from edge.rig.schema import Rig
from edge.vision.loading import load_model
from edge.vision.memory import fit_budget
from edge.vision.model import Resources
from models.training.progress import Progress, quietly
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
    steps = progress(rerun(log, flown, rig, marker), "Replaying", None)
    return compare(steps, flown, rig, only_where_seen=model is not None)
