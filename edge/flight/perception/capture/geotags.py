"""The place and time of a frame, as EXIF."""

import math
from datetime import datetime, timezone

from PIL import ExifTags, Image

from edge.ground.origin import Origin
from edge.ground.pose import Pose
from edge.log.records import Anchor


def geotagged(jpeg: bytes, pose: Pose, anchor: Anchor) -> bytes:
    """Return the JPEG with the vehicle's place and heading, and the time in UTC."""
    latitude, longitude = Origin(anchor.latitude_deg, anchor.longitude_deg).to_degrees(pose.north_m, pose.east_m)
    taken = datetime.fromtimestamp(pose.time_s + anchor.unix_offset_s, timezone.utc)
    exif, gps, base = Image.Exif(), ExifTags.GPS, ExifTags.Base
    exif[base.Software] = "Spotwing"
    exif[ExifTags.IFD.Exif] = {
        base.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}",
        base.SubsecTimeOriginal: f"{taken.microsecond // 1000:03d}",
        base.OffsetTimeOriginal: "+00:00",
    }
    exif[ExifTags.IFD.GPSInfo] = {
        gps.GPSVersionID: b"\2\3\0\0",
        gps.GPSLatitudeRef: "S" if latitude < 0 else "N",
        gps.GPSLatitude: _sixtieths(abs(float(latitude))),
        gps.GPSLongitudeRef: "W" if longitude < 0 else "E",
        gps.GPSLongitude: _sixtieths(abs(float(longitude))),
        gps.GPSImgDirectionRef: "T",
        gps.GPSImgDirection: round(math.degrees(pose.yaw_rad), 2) % 360,
    }
    segment = exif.tobytes()
    return jpeg[:2] + b"\xff\xe1" + (len(segment) + 2).to_bytes(2, "big") + segment + jpeg[2:]


def _sixtieths(degrees: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(3600 * degrees, 60)
    return *divmod(minutes, 60), round(seconds, 5)
