"""Small simulated fields, flown with a small camera so that tests stay quick."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from edge.ground.optics import Lens
from spotwing.setup.reference import reference_rig
from spotwing.sim.scenario import one_pass
from spotwing.sim.world.conditions import CONDITIONS
from spotwing.sim.world.oracle import oracle_note

CLASSES = ("soil", "soybean", "grass", "broadleaf")
GSD_MM = 10.0
SMALL_RIG = replace(reference_rig(), lens=Lens(960, 720, 400.0))


def ribbon(metres, paint):
    """Return textured ground for a 2 m boom; `paint` marks classes on a (length, width) mask in centimetres."""
    pixels = np.random.default_rng(0).integers(40, 200, (100 * metres, 200, 4), dtype=np.uint8)
    pixels[..., 3] = 0
    paint(pixels[..., 3])
    return pixels


def spots(mask):
    chance = np.random.default_rng(1)
    for top in range(20, len(mask) - 40, 70):
        left = chance.integers(5, 175)
        mask[top : top + 20, left : left + 20] = chance.integers(2, 4)


def stripe(mask):
    """A weed as long as the field, so that a valve always has reason to be open."""
    mask[:, 120:130] = 2


def scene(paint=spots, metres=12, rig=SMALL_RIG, seed=0, conditions=None, **changes):
    """With `conditions`, a name, the flight starts from rest and turns once before the strip."""
    world = conditions and {"conditions": CONDITIONS[conditions], "true_rig": changes.pop("true_rig", rig)}
    note = oracle_note(CLASSES, "soybean")
    scenario = one_pass(ribbon(metres, paint), CLASSES, GSD_MM, rig, note, seed=seed, advance_px=200, **world or {})
    return dataclasses.replace(scenario, **{"oracle": True} | changes)
