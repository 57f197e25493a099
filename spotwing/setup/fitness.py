"""Whether a rig's camera sees the ground early enough, widely enough and at its model's scale."""

from typing import NamedTuple

import numpy as np

from edge.bundle.manifest import Manifest
from edge.ground.projection import View
from edge.rig.geometry import cruising, geometry_at, highest_speed_m_s
from edge.rig.schema import Rig

ASSUMED_LOOK_S = 0.1  # `spotwing bench` measures the real one


class Fitness(NamedTuple):
    gsd_mm: float
    swath_m: float
    ahead_m: float
    highest_speed_m_s: float
    problem: str | None


def fitness_of(rig: Rig, manifest: Manifest | None) -> Fitness:
    speed_m_s = rig.vehicle.speed_m_s
    geometry, highest = geometry_at(rig, speed_m_s), highest_speed_m_s(rig, ASSUMED_LOOK_S)
    problem = None
    if not geometry.gsd_mm > 0:
        problem = "mount: the camera does not look at the ground. At zero angles it looks straight down."
    elif not highest and geometry.ahead_m > 0.5:
        problem = (
            "camera: frames come so rarely or so late that it would count as silent between them. "
            "Raise camera.frames_per_s, or limits.vision_age_ms."
        )
    elif speed_m_s > highest:
        slower = f"Slow to {highest} m/s, or tilt" if highest else "Tilt"
        problem = (
            f"vehicle.speed_m_s: at {speed_m_s} m/s the camera sees {max(geometry.ahead_m, 0):.2f} m ahead of the "
            f"boom, so ground reaches the nozzles before it is classed. {slower} the camera forward "
            "(mount.pitch_deg), or move it ahead of the boom."
        )
    elif not _sees_whole_boom(rig):
        problem = (
            f"boom.sections: the camera's swath of {geometry.swath_m:.2f} m leaves out ground under the boom's ends, "
            "which would never be sprayed. Raise the camera, widen the lens, or shorten the boom."
        )
    elif manifest is not None and not manifest.works_at(geometry.gsd_mm):
        finest, coarsest = manifest.gsd_range_mm
        problem = (
            f"vehicle.height_m: gives {geometry.gsd_mm:.2f} mm a pixel, but the model {manifest.name} works from "
            f"{finest:.2f} to {coarsest:.2f}. Change the height or the lens."
        )
    return Fitness(geometry.gsd_mm, geometry.swath_m, geometry.ahead_m, min(highest, rig.limits.fastest_m_s), problem)


def _sees_whole_boom(rig: Rig) -> bool:
    view, boom = View(rig.lens, rig.mount, cruising(rig, rig.vehicle.speed_m_s)), rig.boom
    paths = boom.forward_m + np.arange(0.0, 50.0, 0.05)[:, None] + 1j * np.array([boom.left_m, boom.right_m])
    columns, rows = view.to_pixels(paths)
    shown = (columns >= 0) & (columns <= rig.lens.width_px) & (rows >= 0) & (rows <= rig.lens.height_px)
    return bool(shown.any(axis=0).all())
