"""What a grower can expect of a weed model, in words."""

from collections.abc import Iterator

import msgspec

from edge.bundle.manifest import Manifest
from models.evaluation.masks import USUAL_GSD_MM
from models.evaluation.trial import HeldOut
from spotwing.setup.presets import presets

GOOD_HIT, GOOD_PLANTS = 0.9, 0.8
MOST_AREA = 0.7  # above this, little is saved
USUAL_WASTE, MOST_WASTE = 1.5, 2.0  # times the area that a perfect model sprays
FEWEST_PLANTS, FEWEST_PHOTOS = 30, 25
NEAR_SCALE = 1.5  # coarser than its photos by more than this, a model starts to lose seedlings
COARSEST_MM = 5.0  # beyond this, a seedling of 1 cm is under two pixels


def verdict_lines(manifest: Manifest, labels: str = "labelled") -> list[str]:
    """Return nothing for a model that was not tried as a sprayer. `labels` says how the held-out photos got theirs."""
    if "held_out" not in manifest.training:
        return []
    trial = msgspec.convert(manifest.training["held_out"], HeldOut)
    faults = list(_faults(trial))
    photos = f"{trial.photos} {labels} photo{'s' * (trial.photos != 1)}"
    lines = [f"Scored on {photos} of the {trial.split} split, held out of training but used to set the threshold:"]
    hit = "had no weeds to hit" if trial.weed_hit is None else f"hits {trial.weed_hit:.0%} of the weeds' area"
    lines.append(
        f"  This model {hit}, wets {trial.area_sprayed:.0%} of the ground "
        f"and saves {1 - trial.area_sprayed:.0%} of the product."
    )
    lines.append(f"  A blanket spray hits all and wets all. A perfect model would wet {trial.least_area:.0%}.")
    for size, larger in zip(trial.sizes, [*trial.sizes[1:], None], strict=True):
        span = f"{size.from_cm2:g} to {larger.from_cm2:g} cm²" if larger else f"{size.from_cm2:g} cm² or more"
        if size.plants:
            lines.append(f"  Weeds of {span}: {size.hit} of {size.plants} hit ({size.hit / size.plants:.0%}).")
    if labels != "labelled":
        lines.append(f"  The labels are {labels}, so weeds that they missed too are not counted.")
    plants = sum(size.plants for size in trial.sizes)
    if faults:
        lines += ["Verdict: poor.", *(f"  {fault}" for fault in faults)]
    elif plants < FEWEST_PLANTS:
        lines.append(f"Verdict: unproven. {plants} weeds are too few to judge by: add photos with more of them.")
    else:
        lines.append("Verdict: good. A flight wets somewhat more: check with `spotwing sim`, then fly it dry.")
    return [*lines, *_scale(manifest)]


def _faults(trial: HeldOut) -> Iterator[str]:
    few = f" It learnt from only {trial.training_photos} photos." * (trial.training_photos < FEWEST_PHOTOS)
    plants, hit = sum(size.plants for size in trial.sizes), sum(size.hit for size in trial.sizes)
    if trial.weed_hit is not None and trial.weed_hit < GOOD_HIT:
        yield f"It leaves {1 - trial.weed_hit:.0%} of the weeds dry.{few} Add photos of the weeds that it misses."
    elif hit < GOOD_PLANTS * plants:
        yield f"It leaves {plants - hit} of {plants} weed plants dry.{few} Take the photos from lower, or a week later."
    if trial.least_area > MOST_AREA or MOST_AREA < trial.area_sprayed <= USUAL_WASTE * trial.least_area:
        yield "These photos are so weedy that no model would save much. If the field is like them, spray all of it."
    elif trial.area_sprayed > min(MOST_AREA, max(MOST_WASTE * trial.least_area, trial.least_area + 0.1)):
        yield (
            f"It sprays much ground that has no weed.{few} Add photos of the crop and soil that it takes for weeds, "
            "and check that every weed is labelled."
        )


def _scale(manifest: Manifest) -> Iterator[str]:
    if (trained_mm := manifest.gsd_mm) is None:
        yield (
            f"Scale: unknown, so these figures take {USUAL_GSD_MM} mm a pixel, and frames are never rescaled. "
            "Fly at the height that the photos were taken from, or give --gsd-mm."
        )
        return
    rigs = {name: preset.rig for name, preset in presets(manifest.weeds).items() if not name.startswith("sitl")}
    scales_mm = {name: 1000 * rig.vehicle.height_m / rig.lens.focal_px for name, rig in rigs.items()}
    unsuited = [name for name, mm in scales_mm.items() if not manifest.works_at(mm) or mm > NEAR_SCALE * trained_mm]
    suited = [name for name in rigs if name not in unsuited]
    which = "every preset" if not unsuited else f"the presets {', '.join(suited)}" if suited else "no preset"
    yield f"Scale: {trained_mm:g} mm a pixel suits {which} at its own height."
    if unsuited:
        heights = ", ".join(f"{name} {trained_mm * rigs[name].lens.focal_px / 1000:.1f} m" for name in unsuited)
        yield f"  The others match it at: {heights}. To fly higher or lower, take the photos from there."
    if trained_mm > COARSEST_MM:
        yield "  At this scale, seedlings under 2 cm cannot be seen."
