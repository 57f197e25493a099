"""Where a geotagged photo was taken and how it pointed. What the photo lacks, the user must give."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL.ExifTags import GPS

from edge.errors import InputError
from edge.ground.fix import RTK_FIXED, RTK_FLOAT, position_error_m
from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Pose
from spotwing.maps.survey.attitude import Attitude, aircraft_yaw_deg, attitude_of
from spotwing.maps.survey.lenses import lens_of
from spotwing.maps.survey.shots import AIM_ERROR, Shot, check_shot
from spotwing.maps.survey.tags import Tags, number

FIX_TYPES = {50: RTK_FIXED, 34: RTK_FLOAT}  # by DJI's RtkFlag
MAKERS = ("drone-dji", "drone", "drone-skydio")  # whose schemas name a place and a height alike; "drone" is Autel's
ABOVE_GROUND = "Camera:AboveGroundAltitude"
LOWEST_TOLD_M = 2.0  # a Parrot Disco writes 1 m there at any height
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
    height_m, attitude = tagged_height_m(tags, given), attitude_of(tags)
    heading_deg = _heading_deg(tags, given, attitude, neighbours)
    low = f" but a {ABOVE_GROUND} too low to be believed" * (ABOVE_GROUND in tags.xmp and given.ground_m is None)
    lacks = [
        (f"height above the ground{low}", "--height-m (or --ground-m, the field's altitude)", height_m),
        ("heading", "--heading (degrees, or track) for a camera that looked straight down", heading_deg),
    ]
    if height_m is None or heading_deg is None:
        what, options = zip(*(lack[:2] for lack in lacks if lack[2] is None), strict=True)
        raise InputError(f"{tags.path}: has no {' and no '.join(what)}. Give {' and '.join(options)}.")
    roll_deg, pitch_deg = attitude[:2] if attitude else (0.0, 0.0)
    pose = Pose(0.0, 0.0, 0.0, height_m, *map(math.radians, (roll_deg, pitch_deg, heading_deg)))
    stated_m = max(_makers_number(tags, name) or 0.0 for name in ("RtkStdLat", "RtkStdLon"))
    error_m = position_error_m(FIX_TYPES.get(round(_makers_number(tags, "RtkFlag") or 0), 0), stated_m)
    flight_deg, doubt = aircraft_yaw_deg(tags), ""
    if given.heading is None and flight_deg is not None and _differ(heading_deg, flight_deg):
        doubt = (
            f"{tags.path}: its gimbal heads {heading_deg % 360:.0f}° and its aircraft {flight_deg % 360:.0f}°. Give "
            "--heading gimbal if the gimbal really was turned, or --heading flight if it points with the aircraft."
        )
    lens, aim_error = lens_of(tags, given.focal_px), AIM_ERROR + (0.0 if attitude else UNKNOWN_TILT)
    return check_shot(Shot(str(tags.path), *place, pose, lens, error_m, aim_error=aim_error, doubt=doubt))


def _differ(first_deg: float, second_deg: float) -> bool:
    return abs(math.remainder(first_deg - second_deg, 360)) > AGREED_DEG


def _makers_number(tags: Tags, *names: str) -> float | None:
    return tags.xmp_number(*(f"{maker}:{name}" for name in names for maker in MAKERS))


def position_of(tags: Tags) -> tuple[float, float] | None:
    # XMP has more digits than EXIF. DJI misspells the longitude on some models.
    latitude = _makers_number(tags, "GpsLatitude", "Latitude")
    longitude = _makers_number(tags, "GpsLongitude", "GpsLongtitude", "Longitude")
    if latitude is None or longitude is None:
        latitude = _degrees(tags.gps.get(GPS.GPSLatitude), tags.gps.get(GPS.GPSLatitudeRef), "NS")
        longitude = _degrees(tags.gps.get(GPS.GPSLongitude), tags.gps.get(GPS.GPSLongitudeRef), "EW")
    void = tags.gps.get(GPS.GPSStatus) == "V" or tags.xmp.get("drone-dji:GpsStatus", "").lower() == "invalid"
    if void or latitude is None or longitude is None or abs(latitude) > 89 or abs(longitude) > 180:
        return None
    return (latitude, longitude) if latitude or longitude else None


def _degrees(parts: Any, side: Any, sides: str) -> float | None:
    values = [number(part) for part in (parts if isinstance(parts, tuple) else (parts,))]
    side = str(side).strip(" \0").upper()
    if None in values or side not in tuple(sides):
        return None
    return sum((value or 0.0) / 60**index for index, value in enumerate(values)) * (1 if side == sides[0] else -1)


def tagged_height_m(tags: Tags, given: Given) -> float | None:
    if given.height_m is not None:
        return given.height_m
    if given.ground_m is not None:
        altitude_m = number(tags.gps.get(GPS.GPSAltitude))
        sign = -1 if tags.gps.get(GPS.GPSAltitudeRef) in (1, b"\x01") else 1
        return None if altitude_m is None else sign * altitude_m - given.ground_m
    height_m = _makers_number(tags, "RelativeAltitude")
    if height_m is None and (told_m := tags.xmp_number(ABOVE_GROUND) or 0.0) >= LOWEST_TOLD_M:
        height_m = told_m
    return None if height_m is None else height_m + given.takeoff_m


def _heading_deg(tags: Tags, given: Given, attitude: Attitude | None, neighbours: Sequence[Tags]) -> float | None:
    if given.heading == "track":
        return _track_deg(tags, neighbours)
    if given.heading == "flight":
        return aircraft_yaw_deg(tags)
    if isinstance(given.heading, int | float):
        return given.heading
    if attitude is not None and attitude.yaw_deg is not None:
        return attitude.yaw_deg
    return number(tags.gps.get(GPS.GPSImgDirection)) if tags.gps.get(GPS.GPSImgDirectionRef) == "T" else None


def _track_deg(tags: Tags, neighbours: Sequence[Tags]) -> float:
    """Return the direction of travel, where the legs before and after the photo agree on it."""
    here = LocalFrame(*position_of(tags) or (0, 0))
    places = [position_of(other) for other in neighbours]
    legs = [sign * complex(*here.to_metres(*place)) for sign, place in zip((-1, 1), places, strict=False) if place]
    legs = [leg for leg in legs if abs(leg) >= SHORTEST_LEG_M]
    if not legs or abs(cmath.phase(legs[0] / legs[-1])) > math.radians(2 * AGREED_DEG):
        raise InputError(f"{tags.path}: was taken in a turn or a hover, so the track does not give its heading.")
    return math.degrees(cmath.phase(sum(legs)))
