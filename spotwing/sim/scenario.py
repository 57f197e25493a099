"""What is to be simulated, and the world that is built for it."""

import math
import random
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pymap3d
import shapely
from numpy.typing import NDArray

from edge.log.records import ModelNote
from edge.rig.schema import Rig
from edge.rig.site import Site
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.truth import HOME, Errors, Track, straight

RUN_UP_S = 1.5  # flown before the field, while the link comes up
RUN_OUT_S = 0.5
HEADLAND_M = 20.0


@dataclass(frozen=True)
class Scenario:
    """Times count from the start of the flight."""

    field: LabelledField
    track: Track
    over_field_s: tuple[float, float]  # while the boom is
    rig: Rig  # as the flight believes it
    true_rig: Rig
    note: ModelNote | None  # None to spray the site's prescription
    oracle: bool = False
    crop: str | None = None
    seed: int = 0
    errors: Errors = Errors()  # noqa: RUF009
    given_site: Site | None = None
    wet: bool = True

    @property
    def end_s(self) -> float:
        return self.over_field_s[1] + RUN_OUT_S

    @cached_property
    def site(self) -> Site:
        """Return the given site, or a boundary around the field and its headlands."""
        if self.given_site is not None:
            return self.given_site
        field = self.field
        spare_px = (HEADLAND_M + self.rig.limits.position_error_m) / field.gsd_m
        outline = shapely.box(0, 0, field.length_px, field.width_px).buffer(spare_px, join_style="mitre")
        north_m, east_m = field.to_metres(*shapely.get_coordinates(outline).T)
        latitudes, longitudes, _ = pymap3d.ned2geodetic(north_m, east_m, 0 * north_m, *HOME)
        return Site(fields=(shapely.Polygon(zip(longitudes, latitudes, strict=True)),))


def one_pass(
    ribbon: NDArray[np.uint8],
    classes: tuple[str, ...],
    gsd_mm: float,
    rig: Rig,
    note: ModelNote | None,
    *,
    seed: int = 0,
    advance_px: int | None = None,
) -> Scenario:
    """Return one pass over a field as wide as the boom. The seed sets its heading and where the frames are cut."""
    chance = random.Random(f"field {seed}")
    heading_rad, speed_m_s, boom = chance.uniform(-math.pi, math.pi), rig.vehicle.speed_m_s, rig.boom
    width_px = max(math.floor(1000 * (boom.right_m - boom.left_m) / gsd_mm), 1)
    if advance_px is None:
        ribbon = np.roll(ribbon, chance.randrange(ribbon.shape[1]), axis=1)
    field = LabelledField(ribbon, classes, gsd_mm / 1000, width_px, advance_px or width_px, heading_rad)
    # The field's near end is put where spray lands when the vehicle passes HOME.
    ahead_m = boom.forward_m + speed_m_s * boom.carry_s
    start = complex(ahead_m, (boom.left_m + boom.right_m) / 2) * complex(math.cos(heading_rad), math.sin(heading_rad))
    field = replace(field, north_m=start.real + boom.drift_north_m, east_m=start.imag + boom.drift_east_m)
    start_s = RUN_UP_S + max(rig.mount.forward_m - boom.forward_m, 0.0) / speed_m_s
    track = straight(heading_rad, speed_m_s, rig.vehicle.height_m, start_s, flying=not rig.steered)
    over_field_s = (start_s, start_s + field.length_m / speed_m_s)
    return Scenario(field, track, over_field_s, rig, rig, note, crop=note.crop if note else None, seed=seed)
