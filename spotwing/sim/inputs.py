"""Scenarios from what users name: a labelled data set or a drawn field, a model and a rig."""

import dataclasses
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.bundle.archive import read_manifest
from edge.class_names import CROP_NAMES, class_index, name_key
from edge.errors import InputError
from edge.flight.perception.patches import targets_of
from edge.flight.startup import model_note
from edge.ground.origin import Origin
from edge.ground.weed_map import Ground
from edge.rig.schema import Rig
from edge.rig.site import read_site
from models.datasets.masks import read_mask_set
from models.evaluation.masks import USUAL_GSD_MM
from spotwing.setup.reference import SPEED_M_S, reference_rig
from spotwing.sim.scenario import Scenario, one_pass
from spotwing.sim.world import drawn
from spotwing.sim.world.field import LabelledField, ribbon_of
from spotwing.sim.world.oracle import oracle_note
from spotwing.sim.world.truth import HOME

DEMO_FRAMES = 26


def data_scenario(
    data: Path,
    model: str,
    rig: Rig | None = None,
    *,
    split: str = "test",
    speed_m_s: float | None = None,
    gsd_mm: float | None = None,
    oracle: bool = False,
    seed: int = 0,
    wet: bool = True,
    source: str = "the reference rig",
) -> Scenario:
    """Return one pass over a data set's split, or over all of a data set that has no test split."""
    manifest = read_manifest(model)
    data_set = read_mask_set(data, manifest.classes, fill_boxes=True)
    everything = split == "test" and "test" not in data_set.given
    samples = [*data_set.train, *data_set.val, *data_set.test] if everything else data_set.split(split)
    classes = tuple(data_set.classes)
    named = (class_index(name or "", classes) for name in (rig.field.crop if rig else None, manifest.crop))
    crop = next((classes[index] for index in named if index is not None), None)
    weeds = manifest.weeds or tuple(
        name for name in manifest.classes if name != manifest.crop and manifest.task != "mask"
    )
    if oracle:
        crop = crop or next((name for name in classes if name_key(name) in CROP_NAMES), None)
        weeds = tuple(name for name in classes[1:] if name != crop)
    if rig is None and not weeds:
        raise InputError(f"{model}: names no weed classes. Give a --rig whose products list the classes to spray.")
    rig = replace(rig or reference_rig(speed_m_s or SPEED_M_S, weeds), model=model)
    rig = replace(rig, vehicle=replace(rig.vehicle, speed_m_s=speed_m_s or rig.vehicle.speed_m_s))
    if oracle and rig.field.prescription:
        raise InputError(f"--oracle: {source} sprays a prescription, with no model to stand in for. Leave it out.")
    if oracle:
        try:
            targets_of(rig, note := oracle_note(classes, crop))
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
    ribbon = ribbon_of((sample.read() for sample in samples), str(data))
    gsd_mm = gsd_mm or manifest.gsd_mm or USUAL_GSD_MM
    scenario = one_pass(ribbon, classes, gsd_mm, rig, note if oracle else model_note(rig, source), seed=seed)
    # A rig's own boundary lies elsewhere on Earth; only a prescription brings its site along.
    site = read_site(rig) if rig.field.prescription else None
    if site and site.prescription and not _covers(site.prescription(Origin(*HOME[:2])), scenario.field):
        raise InputError(
            f"{rig.field.prescription}: does not cover the simulated field. Make one from `sim --dry --out DIR` "
            "with the same --field and --seed, and then `map DIR`."
        )
    return dataclasses.replace(scenario, oracle=oracle, crop=crop, given_site=site, wet=wet)


def _covers(ground: Ground, field: LabelledField) -> bool:
    north_m, east_m = field.to_metres(np.linspace(0, field.length_px, 200), field.width_px / 2)
    return any(ground.flags_at(np.array([point]), 0.0).any() for point in north_m + 1j * east_m)


def demo_scenario(seed: int = 0) -> Scenario:
    """Return one pass over drawn frames, two abreast so that the crop's rows run on."""
    rig = reference_rig()
    rig = replace(rig, model="demo", products=tuple(replace(product, rate_l_ha=100.0) for product in rig.products))
    ribbon = ribbon_of(drawn.draw_frames(seed, DEMO_FRAMES), "the drawn field")
    note = model_note(rig, "the reference rig")
    return one_pass(ribbon, tuple(drawn.CLASSES), drawn.GSD_MM, rig, note, seed=seed, advance_px=2 * drawn.SIDE_PX)
