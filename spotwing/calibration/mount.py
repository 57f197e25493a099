"""The mount's angles and the camera's delay: those with which a marker stays in one place on every pass.

A wrong pitch moves the marker by the same distance at any speed, and a wrong delay by a distance that grows with
speed. Both change sides when the vehicle turns round, so nobody needs to know where the marker lies.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.errors import InputError
from edge.ground.pose import Floats, Points, PoseHistory
from edge.ground.projection import View
from edge.rig.schema import Rig
from spotwing.calibration.sightings import MarkerSighting

FEWEST_SIGHTINGS = 20
MOST_SIGHTINGS = 400
ROUNDS = 5
# The last is how far the height is off, in hundredths. It is fitted so that it cannot pass for anything else.
KEYS = ("mount.roll_deg", "mount.pitch_deg", "mount.yaw_deg", "camera.delay_ms", "lens.readout_ms", "height")
STEPS = np.array([0.05, 0.05, 0.05, 20.0, 5.0, 0.1])  # for slopes; long in time, to see past the poses' noise
LARGEST_ERRORS = np.array([0.3, 0.3, 0.5, 10.0])  # one standard deviation
LARGEST_READOUT_ERROR_MS = 3.0
STRAY_M = 0.5
# Errors of the pose are not independent. Attitude wanders within a pass, and a fix without RTK between passes.
QUICK_S, SLOW_S = 0.5, 60.0
WHITE_M, QUICK_M, SLOW_M = (0.003, 0.01, 0.03), (0.01, 0.02, 0.04, 0.1), (0.0, 0.03, 0.1, 0.3, 1.0)


class MountFit(NamedTuple):
    values: dict[str, float]  # by rig key
    errors: dict[str, float]  # one standard deviation
    sightings: int
    scatter_before_m: float  # root mean square, of the markers' apparent places
    scatter_m: float
    height_error: float  # as a share; a wrong focal length shows here too


def fit_mount(rig: Rig, sightings: Sequence[MarkerSighting], poses: PoseHistory, source: str) -> MountFit:
    mount = rig.mount
    start = np.array([mount.roll_deg, mount.pitch_deg, mount.yaw_deg, rig.camera.delay_ms, rig.lens.readout_ms, 0.0])
    free = np.array([True, True, True, True, rig.lens.readout_ms > 0, True])
    kept, values = list(sightings[:: -(-len(sightings) // MOST_SIGHTINGS) or 1]), start.copy()
    for turn in range(ROUNDS + 2):
        places = _places(rig, values, kept, poses)
        nudges = np.diag(STEPS)[free]
        ahead, behind = (np.array([_places(rig, values + way * by, kept, poses) for by in nudges]) for way in (1, -1))
        slopes = (ahead - behind).T / (2 * STEPS[free])
        sound = np.isfinite(places) & np.isfinite(slopes).all(axis=1)
        if turn == ROUNDS:  # near enough by now to tell a false sighting
            off_m = np.abs(_offsets(places, kept))
            sound &= off_m < max(STRAY_M, 4 * np.nanmedian(off_m))
        kept = list(itertools.compress(kept, sound))
        if len(kept) < FEWEST_SIGHTINGS:
            raise InputError(
                f"{source}: a marker was seen {len(kept)} times, and at least {FEWEST_SIGHTINGS} are needed. Print the "
                "markers at least 30 pixels wide, lay them flat, and fly straight over them."
            )
        if turn < ROUNDS:
            whitener = np.eye(len(kept))
        elif turn == ROUNDS or not sound.all():
            whitener = _whitener(kept, places[sound], slopes[sound])
        change, covariance, _ = _solve(kept, places[sound], slopes[sound], whitener)
        values[free] += change

    errors = np.full(len(KEYS), np.inf)
    errors[free] = np.sqrt(np.diag(covariance))
    for key, error, largest in zip(KEYS, errors, LARGEST_ERRORS, strict=False):
        if not error <= largest:
            raise InputError(
                f"{source}: settles {key} only to ±{error:.2g}, and ±{largest:g} is needed. Fly more passes, there and "
                "back, both slowly and fast, with an RTK fix if there is one."
            )
    count = 5 if errors[4] <= LARGEST_READOUT_ERROR_MS and values[4] > 0 else 4
    before_m, after_m = (
        float(np.sqrt(np.nanmean(np.abs(_offsets(_places(rig, tried, kept, poses), kept)) ** 2)))
        for tried in (start, values)
    )
    values[:3] = (values[:3] + 180) % 360 - 180
    measured = {
        key: round(float(value), 2 if "deg" in key else 1) for key, value in zip(KEYS[:count], values, strict=False)
    }
    return MountFit(
        measured, dict(zip(KEYS[:count], errors.tolist(), strict=False)), len(kept), before_m, after_m, -values[5] / 100
    )


def _places(rig: Rig, values: Floats, sightings: Sequence[MarkerSighting], poses: PoseHistory) -> Points:
    """Return where each sighting puts its marker, or NaN where the pose is not known."""
    roll_deg, pitch_deg, yaw_deg, delay_ms, readout_ms, height = values.tolist()
    mount = replace(rig.mount, roll_deg=roll_deg, pitch_deg=pitch_deg, yaw_deg=yaw_deg)
    lens, places = replace(rig.lens, readout_ms=0.0), []
    for sighting in sightings:
        # A marker is small, so all of it is taken to be exposed with its middle row.
        late_ms = readout_ms * (sighting.corners[:, 1].mean() / lens.height_px - 0.5) - delay_ms
        if (pose := poses.at(sighting.stamp_s + late_ms / 1000)) is None:
            places.append(complex(np.nan))
            continue
        view = View(lens, mount, pose._replace(above_ground_m=pose.above_ground_m * (1 + height / 100)))
        places.append(view.to_ground(*sighting.corners.T).mean())
    return np.array(places)


def _offsets(places: Points, sightings: Sequence[MarkerSighting]) -> Points:
    markers, offsets = np.array([sighting.marker for sighting in sightings]), places.copy()
    for marker in np.unique(markers[np.isfinite(places)]):
        own = places[markers == marker]
        offsets[markers == marker] -= complex(np.nanmedian(own.real), np.nanmedian(own.imag))
    return offsets


def _solve(
    sightings: Sequence[MarkerSighting], places: Points, slopes: Points, whitener: Floats
) -> tuple[Floats, Floats, float]:
    """Return the least-squares step, its covariance, and minus twice the restricted log-likelihood."""
    markers = np.array([sighting.marker for sighting in sightings])
    which = markers[:, None] == np.unique(markers)
    design, target = whitener @ np.hstack([slopes, which, 1j * which]), whitener @ -_offsets(places, sightings)
    normal = (design.conj().T @ design).real + 1e-9 * np.eye(design.shape[1])  # what cannot be told gets a huge error
    covariance = np.linalg.inv(normal)
    step = covariance @ (design.conj().T @ target).real
    misfit = float(np.sum(np.abs(target - design @ step) ** 2))
    cost = misfit - 4 * np.log(np.diag(whitener)).sum() + np.linalg.slogdet(normal)[1]
    count = slopes.shape[1]
    return step[:count], covariance[:count, :count] * max(misfit / (2 * len(places)), 1.0), cost


def _whitener(sightings: Sequence[MarkerSighting], places: Points, slopes: Points) -> Floats:
    """Return the matrix that makes the errors independent, for the sizes of error that fit this flight best."""
    times_s, epochs = np.array([(sighting.stamp_s, sighting.epoch) for sighting in sightings]).T
    apart_s = np.where(epochs[:, None] == epochs, np.abs(times_s[:, None] - times_s), np.inf)
    shapes = np.array([np.eye(len(times_s)), np.exp(-apart_s / QUICK_S), np.exp(-apart_s / SLOW_S)])
    whiteners = (
        np.linalg.inv(np.linalg.cholesky(np.tensordot(np.square(sizes_m), shapes, 1)))
        for sizes_m in itertools.product(WHITE_M, QUICK_M, SLOW_M)
    )
    return min(whiteners, key=lambda whitener: _solve(sightings, places, slopes, whitener)[2])
