"""Which way a photo's camera pointed, by each maker's own convention."""

import math
import re
from typing import NamedTuple

import numpy as np

from edge.errors import InputError
from edge.ground.pose import rotation
from edge.ground.projection import LOOKING_DOWN
from spotwing.maps.survey.tags import Tags, number
from spotwing.maps.survey.xmp import DAMAGED

AXES = ("Roll", "Pitch", "Yaw")
# The camera's angles in north, east, down, where a pitch of -90 looks down. Autel's newer firmware follows DJI.
GIMBALS = (
    "drone-dji:Gimbal{}Degree",
    "drone:Gimbal{}Degree",
    "drone-parrot:Camera{}Degree",
    "drone-skydio:CameraOrientationNED/{}",
)
PIX4D = "Camera:{}"  # a pitch of 0 looks down, and 90 ahead
AIRCRAFT_YAWS = (
    "drone-dji:FlightYawDegree",
    "drone:FlightYawDegree",
    "drone-parrot:DroneYawDegree",
    "drone-skydio:VehicleOrientationNED/Yaw",
)
AUTELS_AS_PIX4D = re.compile(r"XT70\d")  # the EVO II's cameras
BACKWARDS_DEG = -55.0  # by Pix4D's convention, no survey camera looks this far behind itself
_TILT = re.compile(r"pitch|tilt|omega|elevationangle|cameraorientation|quaternion", re.IGNORECASE)
_OF_THE_AIRCRAFT = re.compile(r"^drone[\w-]*:(Flight|Drone|Vehicle)|pixelpitch", re.IGNORECASE)


class Attitude(NamedTuple):
    """All zero for a camera that looks down with the top of the picture north."""

    roll_deg: float
    pitch_deg: float
    yaw_deg: float | None


def attitude_of(tags: Tags) -> Attitude | None:
    """Return None only if no tag says anything of the camera's tilt."""
    unread = {key for key in tags.xmp if _TILT.search(key) and not _OF_THE_AIRCRAFT.search(key)}
    for form in (*GIMBALS, PIX4D):
        roll, pitch, yaw = _angles(tags, form)
        if pitch is None:
            continue
        if form == PIX4D and not _follows_dji(tags, pitch):
            # senseFly counts roll the other way, as OpenDroneMap's reader allows for.
            return Attitude((roll or 0.0) * (-1 if "sensefly" in tags.make else 1), pitch, yaw)
        if form == GIMBALS[0] and (roll, pitch, yaw) == (0, 0, 0):  # some models never fill these in
            unread.discard(form.format("Pitch"))
        else:
            return _from_gimbal(roll or 0.0, pitch, aircraft_yaw_deg(tags) if yaw is None else yaw)
    if unread:
        tag = "damaged XMP" if DAMAGED in unread else f"tag {min(unread)[:60]}"
        raise InputError(
            f"{tags.path}: its {tag} may say that the camera was tilted, and cannot be read. If it looked straight "
            "down, remove the tag and give --heading; or give --tlog."
        )
    return None


def aircraft_yaw_deg(tags: Tags) -> float | None:
    return tags.xmp_number(*AIRCRAFT_YAWS)


def _angles(tags: Tags, form: str) -> list[float | None]:
    return [number(tags.xmp.get(form.format(axis))) for axis in AXES]


def _follows_dji(tags: Tags, pitch_deg: float) -> bool:
    """Some Autels put DJI's angles into Pix4D's tags. The EVO Lite's camera, which does, gives its make as Camera."""
    autel = "autel" in tags.make
    if tags.make.startswith("camera") or "dji" in tags.make or (autel and pitch_deg < BACKWARDS_DEG):
        return True
    if pitch_deg < BACKWARDS_DEG or (autel and pitch_deg <= 0 and not AUTELS_AS_PIX4D.search(tags.model)):
        raise InputError(
            f"{tags.path}: has a Camera:Pitch of {pitch_deg:g}°, and this camera's pitch convention is not known: "
            "straight down is 0° to Pix4D, but -90° to some makers. Write the angles as Pix4D's, or give --tlog."
        )
    return False


def _from_gimbal(roll_deg: float, pitch_deg: float, yaw_deg: float | None) -> Attitude:
    # Looking straight down, a gimbal's roll and yaw turn about the same axis, and DJI often splits a turn
    # between them as a roll of 180°. Going through the matrix adds them up.
    ahead, right, down = rotation(*map(math.radians, (roll_deg, pitch_deg, yaw_deg or 0.0))).T
    body = np.column_stack([right, down, ahead]) @ LOOKING_DOWN.T
    angles = np.arctan2([body[2, 1], -body[2, 0], body[1, 0]], [body[2, 2], math.hypot(*body[2, 1:]), body[0, 0]])
    roll, pitch, yaw = np.degrees(angles).tolist()
    return Attitude(roll, pitch, None if yaw_deg is None else yaw)
