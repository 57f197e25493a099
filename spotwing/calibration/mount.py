"""The mount's angles and the camera's delay, as the flight's own alignment found them."""

from typing import NamedTuple

from edge.errors import InputError
from edge.ground.alignment.correction import CameraEstimate
from edge.log.reader import FlightLog
from edge.rig.file import rig_from
from edge.rig.schema import Rig
from edge.spray.interlocks import Hold

# By the place of each in an estimate: its key, and the largest standard deviation with which it is worth writing.
NEEDED = {
    0: ("mount.roll_deg", 0.3),
    1: ("mount.pitch_deg", 0.3),
    2: ("mount.yaw_deg", 0.5),
    4: ("camera.delay_ms", 10),
}
FOCAL, READOUT, LARGEST_READOUT_ERROR_MS = 3, 5, 3.0


class MountFit(NamedTuple):
    values: dict[str, float]  # by rig key
    errors: dict[str, float]  # one standard deviation
    frames: int
    focal_share: float  # by which the lens's focal length is off, or 0 if that cannot be told from noise


def fit_mount(rig: Rig, log: FlightLog) -> MountFit:
    flown = rig_from(log.header.rig, str(log.folder))
    if (flown.lens.width_px, flown.lens.height_px, flown.mount.kind) != (
        rig.lens.width_px,
        rig.lens.height_px,
        rig.mount.kind,
    ):
        raise InputError(f"{log.folder}: was flown with another size of picture or kind of mount than the rig has.")
    estimates: list[CameraEstimate] = []
    for look in log.looks():
        if look.hold is Hold.ALIGNMENT:  # the camera may have moved
            estimates.clear()
        elif look.estimate is not None:
            estimates.append(look.estimate)
    if not estimates:
        raise InputError(
            f"{log.folder}: has no frames that were aligned. Fly over ground with some texture, with aim.align on and "
            "the mount's angles within 8° of the truth."
        )
    values, errors = estimates[-1]
    for index, (key, largest) in NEEDED.items():
        if not errors[index] <= largest:
            raise InputError(
                f"{log.folder}: settles {key} only to ±{errors[index]:.2g}, and ±{largest:g} is needed. "
                "Fly at least one pass, turn, and fly another."
            )
    keys = {index: key for index, (key, _) in NEEDED.items()}
    if flown.lens.readout_ms and errors[READOUT] <= LARGEST_READOUT_ERROR_MS:
        keys[READOUT] = "lens.readout_ms"
    measured = {
        key: round((values[index] + 180) % 360 - 180, 2) if key.endswith("deg") else round(values[index], 1)
        for index, key in keys.items()
    }
    off_px = values[FOCAL] - rig.lens.focal_px
    focal_share = off_px / rig.lens.focal_px if abs(off_px) > 3 * errors[FOCAL] else 0.0
    return MountFit(measured, {key: errors[index] for index, key in keys.items()}, len(estimates), focal_share)
