"""A photo's EXIF and XMP, as numbers that are either sound or absent."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL.ExifTags import IFD, Base

from edge.camera.bands import band_names, colour_order, role_of, xmp_packets
from edge.camera.photos import open_picture, read_photo
from edge.errors import InputError
from edge.vision.model import Picture
from spotwing.maps.survey.xmp import read_xmp

TURNS = {3: 2, 6: 1, 8: 3}  # by EXIF orientation: quarter turns anticlockwise from upright back to the sensor's way
MIRRORED = (2, 4, 5, 7)
THERMAL_KEYS = ("drone-dji:ImageSource", "drone-skydio:CameraSource")


class Tags(NamedTuple):
    path: Path
    size: tuple[int, int]  # as the sensor lay, since headings and lens terms are the sensor's
    turns: int
    colour: bool  # False for one band of a multispectral camera, or a thermal picture
    exif: Mapping[int, Any]
    gps: Mapping[int, Any]
    xmp: Mapping[str, str]  # see `read_xmp`
    make: str = ""  # in lower case: EXIF's, then XMP's
    model: str = ""

    def read(self, reduction: int = 1) -> Picture:
        return np.ascontiguousarray(np.rot90(read_photo(self.path, reduction), self.turns))

    def xmp_number(self, *names: str) -> float | None:
        return next((value for name in names if (value := number(self.xmp.get(name))) is not None), None)

    def taken_s(self) -> tuple[float, float] | None:
        """Return the time on the camera's clock, and the step in which that clock counts."""
        fraction = str(self.exif.get(Base.SubsecTimeOriginal, "")).strip(" \0")
        with suppress(ValueError):
            whole = datetime.strptime(str(self.exif.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
            seconds = whole.replace(tzinfo=timezone.utc).timestamp()
            return (seconds + float(f"0.{fraction}"), 0.1 ** len(fraction)) if fraction.isdecimal() else (seconds, 1.0)
        return None


def read_tags(path: Path) -> Tags:
    with open_picture(path) as picture:
        found = picture.getexif()
        exif, gps, bands = dict(found.get_ifd(IFD.Exif)), dict(found.get_ifd(IFD.GPSInfo)), picture.getbands()
        orientation = found.get(Base.Orientation)
        size, upright = picture.size, picture.format == "TIFF"  # Pillow turns only that format's size
        xmp, names = read_xmp(xmp_packets(picture)), band_names(picture)
        thermal = any("infrared" in xmp.get(key, "").lower() for key in THERMAL_KEYS)
        colour = (len(bands) >= 3 or bands == ("P",)) and not thermal and not (len(names) == 1 and role_of(names[0]))
        if colour:
            colour_order(path, picture)
    if orientation in MIRRORED:
        raise InputError(f"{path}: was mirrored after it was taken. Use the camera's own file.")
    # Geotagging scripts leave the angles in a comment.
    for tag, text in (
        (Base.UserComment, exif.get(Base.UserComment)),
        (Base.ImageDescription, found.get(Base.ImageDescription)),
    ):
        if re.search(r"pitch\W{0,3}[-+\d]", str(text).replace(r"\x00", ""), re.IGNORECASE):
            xmp[f"EXIF:{tag.name}/Pitch"] = "?"
    if (elevation_deg := number(exif.get(Base.CameraElevationAngle))) is not None and elevation_deg > -85:
        xmp["EXIF:CameraElevationAngle"] = "?"
    # The header's big binary tags would otherwise be held for every photo of a survey.
    exif = {tag: value for tag, value in exif.items() if not isinstance(value, bytes)}
    turns = TURNS.get(orientation or 1, 0)
    make, model = (
        f"{found.get(tag, '')} {xmp.get(f'tiff:{tag.name}', '')}".strip(" \0") for tag in (Base.Make, Base.Model)
    )
    return Tags(path, size[::-1] if upright and turns % 2 else size, turns, colour, exif, gps, xmp, make.lower(), model)


def number(value: Any) -> float | None:
    """XMP may give a number as a fraction."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        if isinstance(value, str) and "/" in value:
            value = float(value.partition("/")[0]) / float(value.partition("/")[2])
        return float(value) if math.isfinite(float(value)) else None
    return None
