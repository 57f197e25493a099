"""Scenarios from what users name: a labelled data set or a drawn field, a model and a rig."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.bundle.archive import read_manifest
from edge.bundle.manifest import Manifest
from edge.class_names import FALLOW, GROUND_NAMES, class_bits, class_index, name_key, roles_of
from edge.errors import InputError
from edge.flight.perception.patches import targets_of
from edge.flight.startup import model_note
from edge.ground.origin import Origin
from edge.log.records import ModelNote
from edge.rig.geometry import geometry_at
from edge.rig.schema import Rig
from edge.rig.site import read_site
from models.datasets.masks import MaskSample, read_mask_set
from models.evaluation.masks import USUAL_GSD_MM
from spotwing.setup.reference import SPEED_M_S, reference_rig
from spotwing.sim.layouts import Pictures, as_strip, as_whole_field
from spotwing.sim.scenario import Scenario
from spotwing.sim.world import drawn
from spotwing.sim.world.conditions import IDEAL, WorldConditions
from spotwing.sim.world.field import ribbon_of
from spotwing.sim.world.oracle import oracle_note

DRAWN_FRAMES = 29  # a prime, so that rows of any width start on different frames
DEMO_FRAMES, DEMO_ABREAST = 12, 3
DEMO_SPEED_M_S, DEMO_FRAMES_PER_S = 3.0, 5.0  # for short run-ups and few frames to render


def data_scenario(
    data: Path | None,
    model: str,
    rig: Rig | None = None,
    *,
    split: str = "test",
    speed_m_s: float | None = None,
    gsd_mm: float | None = None,
    oracle: bool = False,
    crop: str | None = None,
    whole: bool = False,
    conditions: WorldConditions = IDEAL,
    true_rig: Rig | None = None,
    seed: int = 0,
    wet: bool = True,
    source: str = "the reference rig",
) -> Scenario:
    """Return a flight over a data set's split, over all of one that has no test split, or else over a drawn field.

    Of `true_rig`, only the lens, the mount and the camera's delay are used.
    """
    manifest = read_manifest(model)
    samples: list[MaskSample] = []
    if data is None:
        classes = _drawn_classes(rig) if oracle and rig else drawn.CLASSES
        crop = crop or (classes[1] if oracle else None)
    else:
        samples, classes = _samples(data, split, manifest)
    crop, weeds = _roles(classes, crop, rig, manifest, oracle)
    if rig is None:
        if not weeds:
            raise InputError(f"{model}: names no weed classes. Give a --rig whose products list the classes to spray.")
        rig = reference_rig(speed_m_s or SPEED_M_S, weeds)
        rig = replace(rig, limits=replace(rig.limits, fix_type=conditions.fix_type)) if whole else rig
    rig = replace(rig, model=model, vehicle=replace(rig.vehicle, speed_m_s=speed_m_s or rig.vehicle.speed_m_s))
    note = _oracle_note(rig, classes, crop, source) if oracle else _model_note(rig, manifest, source)
    true_rig, site = true_rig and _with_camera(rig, true_rig), read_site(rig)
    if data is None:
        pictures = _drawn(classes, DRAWN_FRAMES, seed, fallow=name_key(rig.field.crop) == FALLOW)
    else:
        pictures = _read(samples, classes, gsd_mm or manifest.gsd_mm or USUAL_GSD_MM, str(data))
    lay_out = as_whole_field if whole else as_strip
    scenario = lay_out(pictures, rig, note, site, seed=seed, conditions=conditions, true_rig=true_rig)
    if site.prescription and not _prescribed(scenario):
        raise InputError(
            f"{rig.field.prescription}: does not cover the simulated field. Make one from `sim --dry --out DIR` "
            "with the same --field and --seed, and then `map DIR`."
        )
    return dataclasses.replace(scenario, oracle=oracle, crop=crop, wet=wet)


def demo_scenario(seed: int = 0) -> Scenario:
    """Return `plan`'s mission over a small drawn field. Clean crop surrounds it, since `demo` knows no bare ground."""
    rig = reference_rig(DEMO_SPEED_M_S)
    rig = replace(rig, camera=replace(rig.camera, frames_per_s=DEMO_FRAMES_PER_S))
    rig = replace(rig, model="demo", limits=replace(rig.limits, fix_type=IDEAL.fix_type))
    rig = replace(rig, products=tuple(replace(product, rate_l_ha=100.0) for product in rig.products))
    clean = np.dstack(next(drawn.draw_frames(seed, 1, weeds=0)))
    pictures = _drawn(drawn.CLASSES, DEMO_FRAMES, seed)._replace(abreast=DEMO_ABREAST, surround=clean)
    return as_whole_field(pictures, rig, model_note(rig, "the reference rig"), seed=seed)


def _samples(data: Path, split: str, manifest: Manifest) -> tuple[list[MaskSample], tuple[str, ...]]:
    data_set = read_mask_set(data, manifest.classes, fill_boxes=True)
    everything = split == "test" and "test" not in data_set.given
    samples = [*data_set.train, *data_set.val, *data_set.test] if everything else list(data_set.split(split))
    return samples, tuple(data_set.classes)


def _read(samples: Sequence[MaskSample], classes: tuple[str, ...], gsd_mm: float, source: str) -> Pictures:
    widths_px: list[int] = []

    def read(sample: MaskSample) -> tuple[np.ndarray, np.ndarray]:
        rgb, mask = sample.read()
        widths_px.append(mask.shape[1])
        return rgb, mask

    ribbon = ribbon_of(map(read, samples), source)
    return Pictures(ribbon, classes, gsd_mm, widths_px[0], alone=len(samples) == 1)


def _drawn(classes: tuple[str, ...], count: int, seed: int, *, fallow: bool = False) -> Pictures:
    ribbon = ribbon_of(drawn.draw_frames(seed, count, rows=0 if fallow else drawn.ROWS), "the drawn field")
    if len(classes) < len(drawn.CLASSES):
        np.minimum(ribbon[..., 3], len(classes) - 1, out=ribbon[..., 3])
    return Pictures(ribbon, classes, drawn.GSD_MM, drawn.SIDE_PX)


def _drawn_classes(rig: Rig) -> tuple[str, ...]:
    """Name the drawn crop and weeds as the rig names its own."""
    crop = rig.field.crop if name_key(rig.field.crop) not in ("", FALLOW) else "drawn crop"
    treated = {name_key(name): name for product in rig.products for name in product.classes}
    return ("soil", crop, *(name for key, name in treated.items() if key != name_key(crop)))


def _roles(
    classes: tuple[str, ...], crop: str | None, rig: Rig | None, manifest: Manifest, oracle: bool
) -> tuple[str | None, tuple[str, ...]]:
    """Return the data's crop, and the weeds that the reference rig would treat. A doubt is an error."""
    known = (class_index(name or "", classes) for name in (rig and rig.field.crop, manifest.crop))
    crop = crop or next((classes[index] for index in known if index is not None), None)
    crop = crop or (FALLOW if rig and name_key(rig.field.crop) == FALLOW else None)
    own = manifest.weeds or tuple(n for n in manifest.classes if n != manifest.crop and manifest.task != "mask")
    plants = tuple(name for name in classes[1:] if name_key(name) not in GROUND_NAMES)
    treated = [name for product in rig.products for name in product.classes] if rig else own * (not manifest.crop)
    if crop is None and class_bits(treated, plants).bit_count() == len(plants):
        return None, plants if oracle else own
    crop, weeds = roles_of(plants, crop)
    if not weeds and not crop and plants:
        raise InputError(
            f"--crop: the names do not say whether {plants[0]} is a weed. Name the crop, or give {FALLOW}."
        )
    return crop, weeds if oracle else own


def _oracle_note(rig: Rig, classes: tuple[str, ...], crop: str | None, source: str) -> ModelNote:
    if rig.field.prescription:
        raise InputError(f"--oracle: {source} sprays a prescription, with no model to stand in for. Leave it out.")
    try:
        targets_of(rig, note := oracle_note(classes, crop))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    return note


def _model_note(rig: Rig, manifest: Manifest, source: str) -> ModelNote | None:
    note, gsd_mm = model_note(rig, source), geometry_at(rig, rig.vehicle.speed_m_s).gsd_mm
    if note is not None and not manifest.works_at(gsd_mm):
        finest_mm, coarsest_mm = manifest.gsd_range_mm
        raise InputError(
            f"{source}: its camera sees {gsd_mm:.2g} mm a pixel, but {rig.model} works from {finest_mm:.2g} to "
            f"{coarsest_mm:.2g} mm. Change vehicle.height_m or the lens, or use a model made for this scale."
        )
    return note


def _with_camera(rig: Rig, true_rig: Rig) -> Rig:
    believed, true = ((each.lens.width_px, each.lens.height_px) for each in (rig, true_rig))
    if believed != true:
        raise InputError(
            "--true-rig: its frames are {}x{} pixels, but the rig's are {}x{}. Give both the same lens.width_px and "
            "lens.height_px.".format(*true, *believed)
        )
    camera = replace(rig.camera, delay_ms=true_rig.camera.delay_ms)
    return replace(rig, lens=true_rig.lens, mount=true_rig.mount, camera=camera)


def _prescribed(scenario: Scenario) -> bool:
    field, prescription = scenario.field, scenario.site.prescription
    north_m, east_m = field.to_metres(np.linspace(0, field.length_px, 200), field.width_px / 2)
    ground = prescription and prescription(Origin(*scenario.origin[:2]))
    return any(ground and ground.flags_at(np.array([point]), 0.0).any() for point in north_m + 1j * east_m)
