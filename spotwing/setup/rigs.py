"""A new rig file from a preset, and the check of any rig's geometry."""

import difflib
import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from edge.bundle.archive import read_manifest
from edge.bundle.builtins import builtin_names
from edge.bundle.manifest import Manifest
from edge.errors import InputError
from edge.files import replacing
from edge.flight.startup import model_note, reason_rates_disagree
from edge.rig.file import read_rig
from edge.rig.schema import Rig
from firmware_bridge.errors import LinkError
from firmware_bridge.link.transport import check_url
from spotwing.setup.fitness import fitness_of
from spotwing.setup.presets import filled, presets


def new_rig(
    path: Path,
    preset: str,
    model: str,
    height_m: float | None,
    speed_m_s: float | None,
    selective: Callable[[str], bool],
) -> None:
    """Write the file whether or not the rig can work, so that there is one to mend. `selective` is given the crop."""
    manifest = read_manifest(model)
    if not manifest.weeds:
        raise InputError(f"{model}: names no weed classes, so there is nothing to spray. Choose another --model.")
    known = presets(manifest.weeds)
    if (name := preset.strip().lower()) not in known:
        near = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
        advice = f"Did you mean {near[0]}?" if near else f"The presets are {', '.join(known)}."
        raise InputError(f"--preset {preset}: no such preset. {advice}")
    title, rig = presets(manifest.weeds, bool(manifest.crop and selective(manifest.crop)))[name]
    vehicle, limits = rig.vehicle, rig.limits
    factor = (height_m or vehicle.height_m) / vehicle.height_m
    rig = replace(
        rig,
        model=model if model in builtin_names() else os.path.relpath(model, path.parent),
        vehicle=replace(vehicle, height_m=height_m or vehicle.height_m, speed_m_s=speed_m_s or vehicle.speed_m_s),
        limits=replace(
            limits, lowest_m=round(factor * limits.lowest_m, 2), highest_m=round(factor * limits.highest_m, 2)
        ),
    )
    text = "".join(f"{line.rstrip()}\n" for line in filled("rig.toml.jinja", title=title, rig=rig).splitlines())
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def checked_rig(path: Path) -> tuple[Rig, dict[str, float]]:
    """Return a rig file's rig and its geometry, which is empty for one that sprays a prescription with no camera."""
    rig = read_rig(path)
    try:
        check_url(rig.link.url)
    except LinkError as error:
        raise InputError(f"{path}: link.url: {error}") from error
    if reason := reason_rates_disagree(rig):
        raise InputError(f"{path}: {reason}")
    if rig.field.prescription:
        return rig, {}
    manifest = read_manifest(rig.model) if rig.model and model_note(rig, str(path)) else None
    return rig, _figures(rig, manifest, str(path))


def _figures(rig: Rig, manifest: Manifest | None, source: str) -> dict[str, float]:
    figures = fitness_of(rig, manifest)._asdict()
    if problem := figures.pop("problem"):
        raise InputError(f"{source}: {problem}")
    return figures | {"boom_m": rig.boom.right_m - rig.boom.left_m}
