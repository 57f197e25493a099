"""What is settled before a flight starts: the model that it uses, whether it may spray, and its log's header."""

import shutil
from importlib import metadata
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge.bundle.archive import read_bundle
from edge.bundle.manifest import Manifest
from edge.camera.addresses import is_recording, without_password
from edge.class_names import FALLOW, name_key
from edge.errors import InputError
from edge.files import read_text
from edge.flight.perception.patches import targets_of
from edge.log.records import CONTROL_NAME, FORMAT_VERSION, Header, ModelNote
from edge.log.writer import new_flight_folder
from edge.rig.prescription import keep_prescription
from edge.rig.schema import Rig
from edge.spray.boom import carried_by, rate_l_ha
from firmware_bridge.link.mavlink import signing_key

RATE_TOLERANCE = 0.1


def model_note(rig: Rig, source: str) -> ModelNote | None:
    """Describe the rig's model, once it is known to suit the products. A prescription needs none."""
    if rig.field.prescription:
        return None
    if not rig.model:
        raise InputError(f"{source}: model: missing. Name a bundle made for this crop, or green for fallow ground.")
    bundle = read_bundle(rig.model)
    manifest = bundle.manifest
    if manifest.task not in ("mask", "boxes"):
        raise InputError(f"{source}: model: {rig.model} gives no masks or boxes, so it cannot place a spray.")
    note = note_of(manifest, bundle.sha256)
    try:
        targets_of(rig, note)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    return note


def note_of(manifest: Manifest, sha256: str = "") -> ModelNote:
    return ModelNote(manifest.name, sha256, manifest.classes, manifest.crop, manifest.thresholds, manifest.credit)


def reason_not_to_spray(rig: Rig, note: ModelNote | None) -> str | None:
    """Return what in the rig forbids a wet flight, or None."""
    if not rig.field.boundary:
        return "field.boundary: missing. Spraying needs the field's outline, as GeoJSON, KML or a .plan."
    if note is not None and is_recording(rig.camera.source):
        return "camera.source: a video file shows other ground than the vehicle is over. Use it for dry runs only."
    return reason_rates_disagree(rig) or reason_model_unfit(rig, note)


def reason_rates_disagree(rig: Rig) -> str | None:
    """Return why a product's rate does not follow from its flow, its sections' widths and the speed, or None."""
    speed_m_s = rig.vehicle.speed_m_s
    for index, section in zip(carried_by(rig.boom, rig.products), rig.boom.sections, strict=True):
        product = rig.products[index]
        if product.rate_l_ha and product.flow_l_min:
            rate = rate_l_ha(product.flow_l_min, section, speed_m_s)
            if abs(rate / product.rate_l_ha - 1) > RATE_TOLERANCE:
                return (
                    f"products[{index}].rate_l_ha: is {product.rate_l_ha:g}, but {product.flow_l_min:g} l/min over "
                    f"{section.right_m - section.left_m:g} m at {speed_m_s:g} m/s gives {rate:.3g} l/ha. Fit nozzles "
                    f"of {product.flow_l_min * product.rate_l_ha / rate:.3g} l/min, or correct the rate or the speed."
                )
    return None


def reason_model_unfit(rig: Rig, note: ModelNote | None) -> str | None:
    """Return why this model's findings must not be sprayed with the rig's products on its crop, or None."""
    crop = name_key(rig.field.crop)
    if not crop:
        return f'field.crop: missing. Name what grows in the field, or "{FALLOW}".'
    if note is None:
        return None
    if crop != name_key(note.crop or FALLOW):
        made_for = note.crop or "fallow ground"
        return (
            f"field.crop: is {rig.field.crop}, but the model {note.name} was made for {made_for} and could take the "
            "crop for a weed. Use a model trained on this crop."
        )
    for product in rig.products:
        if crop != FALLOW and not product.crop_safe and note.crop not in note.classes:
            return f"products: {product.name} is not crop_safe, and the model {note.name} does not mark the crop."
    return None


def header_of(rig: Rig, note: ModelNote | None, *, wet: bool, simulated: bool) -> Header:
    try:
        version = metadata.version("spotwing")
    except metadata.PackageNotFoundError:
        version = "(not installed)"
    shown = replace(rig, camera=replace(rig.camera, source=without_password(rig.camera.source)))
    return Header(FORMAT_VERSION, f"spotwing {version}", msgspec.to_builtins(shown), note, wet, simulated)


def open_log(rig: Rig, note: ModelNote | None, *, wet: bool, simulated: bool) -> Path:
    """Create the flight's folder, with its header and a copy of any prescription."""
    folder = new_flight_folder(Path(rig.log.folder), header_of(rig, note, wet=wet, simulated=simulated))
    keep_prescription(rig, folder)
    return folder


def discard_unflown(folder: Path) -> None:
    """Remove a log whose flight never started, or a service that keeps restarting would leave thousands."""
    if not (folder / CONTROL_NAME).exists():
        shutil.rmtree(folder, ignore_errors=True)


def signing_key_of(rig: Rig) -> bytes | None:
    if not rig.link.signing_key_file:
        return None
    passphrase = read_text(Path(rig.link.signing_key_file), limit_mb=1).strip()
    if not passphrase:
        raise InputError(f"{rig.link.signing_key_file}: empty. Write the link's signing passphrase in it.")
    return signing_key(passphrase)
