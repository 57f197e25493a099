"""Where a geotagged photo was taken and how it pointed. What the photo lacks, the user must give."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL.ExifTags import GPS

from edge.errors import InputError
from edge.ground.fix import PLAIN_FIX_M, RTK_FIXED_M, RTK_FLOAT_M
from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Pose, rotation
from edge.ground.projection import LOOKING_DOWN
from spotwing.maps.survey.lenses import lens_of
from spotwing.maps.survey.shots import Shot, check_shot
from spotwing.maps.survey.tags import Tags, number

ERRORS_M = {50: RTK_FIXED_M, 34: RTK_FLOAT_M}  # by DJI's RtkFlag
AGREED_DEG = 15.0  # between the gimbal's heading and the aircraft's
UNKNOWN_TILT = math.tan(math.radians(5))  # allowed for where a photo is only said to look down
SHORTEST_LEG_M = 1.0


class Given(NamedTuple):
    """What the user says of the photos."""

    height_m: float | None = None  # above the ground
    takeoff_m: float = 0.0  # of the take-off point above the field
    ground_m: float | None = None  # the field's altitude, as the photos' GPS altitude counts it
    heading: float | str | None = None  # degrees from true north, or "gimbal", "flight" or "track"
    focal_px: float | None = None


def shot_of(tags: Tags, given: Given, neighbours: Sequence[Tags] = ()) -> Shot:
    """`neighbours` are the photos before and after this one, or itself at either end; they give the track."""
    place = position_of(tags)
    if place is None:
        raise InputError(f"{tags.path}: has no position. Geotag it, or give --tlog with the flight's telemetry log.")
    height_m, angles_deg = _height_m(tags, given), _attitude_deg(tags)
    heading_deg = _heading_deg(tags, given, angles_deg, neighbours)
    lacks = [
        ("height above the ground", "--height-m (or --ground-m, the field's altitude)", height_m),
        ("heading", "--heading (degrees, or track) for a camera that looked straight down", heading_deg),
    ]
    if height_m is None or heading_deg is None:
        what, options = zip(*(lack[:2] for lack in lacks if lack[2] is None), strict=True)
        raise InputError(f"{tags.path}: has no {' and no '.join(what)}. Give {' and '.join(options)}.")
    roll_deg, pitch_deg = angles_deg[:2] if angles_deg else (0.0, 0.0)
    pose = Pose(0.0, 0.0, 0.0, height_m, *map(math.radians, (roll_deg, pitch_deg, heading_deg)))
    error_m = ERRORS_M.get(round(tags.xmp_number("RtkFlag") or 0), PLAIN_FIX_M)
    error_m += 0.0 if angles_deg else UNKNOWN_TILT * height_m
    return check_shot(Shot(str(tags.path), *place, pose, lens_of(tags, given.focal_px), error_m))


def position_of(tags: Tags) -> tuple[float, float] | None:
    # DJI's XMP has more digits than its EXIF, and misspells the longitude on some models.
    latitude, longitude = tags.xmp_number("GpsLatitude"), tags.xmp_number("GpsLongitude", "GpsLongtitude")
    if latitude is None or longitude is None:
        latitude = _degrees(tags.gps.get(GPS.GPSLatitude), tags.gps.get(GPS.GPSLatitudeRef), "NS")
        longitude = _degrees(tags.gps.get(GPS.GPSLongitude), tags.gps.get(GPS.GPSLongitudeRef), "EW")
    void = tags.gps.get(GPS.GPSStatus) == "V" or tags.xmp.get("GpsStatus", "").lower() == "invalid"
    if void or latitude is None or longitude is None or abs(latitude) > 89 or abs(longitude) > 180:
        return None
    return (latitude, longitude) if latitude or longitude else None


def _degrees(parts: Any, side: Any, sides: str) -> float | None:
    values = [number(part) for part in (parts if isinstance(parts, tuple) else (parts,))]
    side = str(side).strip(" \0").upper()
    if None in values or side not in tuple(sides):
        return None
    return sum((value or 0.0) / 60**index for index, value in enumerate(values)) * (1 if side == sides[0] else -1)


def _height_m(tags: Tags, given: Given) -> float | None:
    if given.height_m is not None:
        return given.height_m
    if given.ground_m is not None:
        altitude_m = number(tags.gps.get(GPS.GPSAltitude))
        sign = -1 if tags.gps.get(GPS.GPSAltitudeRef) in (1, b"\x01") else 1
        return None if altitude_m is None else sign * altitude_m - given.ground_m
    above_takeoff_m = tags.xmp_number("RelativeAltitude")
    return None if above_takeoff_m is None else above_takeoff_m + given.takeoff_m


def _attitude_deg(tags: Tags) -> tuple[float, float, float] | None:
    """Return roll, pitch and yaw, all zero for a camera that looks down with the top of the picture north."""
    roll, pitch, yaw = (tags.xmp_number(f"Gimbal{name}Degree") for name in ("Roll", "Pitch", "Yaw"))
    if pitch is not None and (roll or pitch or yaw):  # some models leave all three at zero
        # Looking straight down, a gimbal's roll and yaw turn about the same axis, and DJI often splits a turn
        # between them as a roll of 180°. Going through the matrix adds them up.
        ahead, right, down = rotation(*map(math.radians, (roll or 0.0, pitch, yaw or 0.0))).T
        body = np.column_stack([right, down, ahead]) @ LOOKING_DOWN.T
        angles = np.arctan2([body[2, 1], -body[2, 0], body[1, 0]], [body[2, 2], math.hypot(*body[2, 1:]), body[0, 0]])
        roll, pitch, yaw = np.degrees(angles).tolist()
    else:
        roll, pitch, yaw = (tags.xmp_number(name) for name in ("Roll", "Pitch", "Yaw"))  # as Pix4D defines them
    return None if roll is None or pitch is None or yaw is None else (roll, pitch, yaw)


def _heading_deg(
    tags: Tags, given: Given, angles_deg: tuple[float, float, float] | None, neighbours: Sequence[Tags]
) -> float | None:
    flight_deg, camera_deg = tags.xmp_number("FlightYawDegree"), angles_deg[2] if angles_deg else None
    if "GimbalPitchDegree" in tags.xmp and "GimbalYawDegree" not in tags.xmp:
        camera_deg = flight_deg
    if camera_deg is None and tags.gps.get(GPS.GPSImgDirectionRef) == "T":
        camera_deg = number(tags.gps.get(GPS.GPSImgDirection))
    if given.heading == "track":
        return _track_deg(tags, neighbours)
    if isinstance(given.heading, str):
        return camera_deg if given.heading == "gimbal" else flight_deg
    if camera_deg is None:
        return given.heading
    if flight_deg is not None and abs(math.remainder(camera_deg - flight_deg, 360)) > AGREED_DEG:
        raise InputError(
            f"{tags.path}: its gimbal heads {camera_deg % 360:.0f}° and its aircraft {flight_deg % 360:.0f}°. Give "
            "--heading gimbal if the gimbal really was turned, or --heading flight if it points with the aircraft."
        )
    return camera_deg


def _track_deg(tags: Tags, neighbours: Sequence[Tags]) -> float:
    """Return the direction of travel, where the legs before and after the photo agree on it."""
    here = LocalFrame(*position_of(tags) or (0, 0))
    places = [position_of(other) for other in neighbours]
    legs = [sign * complex(*here.to_metres(*place)) for sign, place in zip((-1, 1), places, strict=False) if place]
    legs = [leg for leg in legs if abs(leg) >= SHORTEST_LEG_M]
    if not legs or abs(cmath.phase(legs[0] / legs[-1])) > math.radians(2 * AGREED_DEG):
        raise InputError(f"{tags.path}: was taken in a turn or a hover, so the track does not give its heading.")
    return math.degrees(cmath.phase(sum(legs)))
