"""A drawn field under the reference rig, with the true mask as its model."""

import dataclasses
import functools

import numpy as np
import pymap3d

from spotwing.setup.reference import reference_rig
from spotwing.sim.scenario import one_pass
from spotwing.sim.scoring.ground import step_px
from spotwing.sim.world import drawn
from spotwing.sim.world.field import ribbon_of
from spotwing.sim.world.oracle import oracle_note
from spotwing.sim.world.truth import HOME


@functools.cache
def ribbon():
    return ribbon_of(drawn.draw_frames(5, 10), "drawn")


def scenario(**changes):
    note = oracle_note(drawn.CLASSES, "soybean")
    made = one_pass(ribbon(), drawn.CLASSES, drawn.GSD_MM, reference_rig(), note, seed=3)
    return dataclasses.replace(made, oracle=True, **changes)


def truth_in_degrees(field):
    """Return the latitude, longitude and true class of each pixel that the simulator scores."""
    step = step_px(field)
    rows, columns = np.mgrid[step // 2 : field.length_px : step, step // 2 : field.width_px : step] + 0.5
    north_m, east_m = field.to_metres(rows, columns)
    latitudes, longitudes, _ = pymap3d.ned2geodetic(north_m, east_m, 0 * north_m, *HOME)
    return latitudes, longitudes, field.sampled(step)[..., 3]
