"""Holds a prescription to the checks that `run --spray` makes, since a terminal makes none."""

from msgspec.structs import replace

from edge.class_names import name_key
from edge.errors import InputError
from edge.flight.startup import reason_model_unfit
from edge.log.records import ModelNote
from edge.rig.prescription import check_crop
from edge.rig.schema import Rig
from spotwing.maps.request import MapRequest


def reason_not_to_prescribe(request: MapRequest, rig: Rig | None, note: ModelNote | None, crop: str) -> str | None:
    """Return why `run --spray` would refuse these findings with this rig. A terminal's card is refused at once."""
    if rig is None:
        return None
    if not (rig.field.crop or request.terminals) and (request.tlog or request.rig is None):
        # A scout's rig need not name the crop. The prescription names the model's, and `run` checks that.
        rig = replace(rig, field=replace(rig.field, crop=crop))
    source = "--rig" if request.rig else f"{request.source}: its rig"
    refusal = (reason := reason_model_unfit(rig, note)) and f"{source}: {reason}"
    try:
        check_crop(source, {name_key(crop)} - {""}, rig)
    except InputError as error:
        refusal = refusal or str(error)
    if refusal and request.terminals:
        raise InputError(f"{refusal} Nothing was written.")
    return refusal or None
