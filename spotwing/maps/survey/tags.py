"""A photo's EXIF and XMP, as numbers that are either sound or absent."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import ElementTree
from PIL.ExifTags import IFD, Base

from edge.camera.photos import open_picture, read_photo
from edge.errors import InputError
from edge.vision.model import Picture

TURNS = {3: 2, 6: 1, 8: 3}  # by EXIF orientation: quarter turns anticlockwise from upright back to the sensor's way
MIRRORED = (2, 4, 5, 7)
LARGEST_XMP = 2**20


class Tags(NamedTuple):
    path: Path
    size: tuple[int, int]  # as the sensor lay, since headings and lens terms are the sensor's
    turns: int
    colour: bool  # False for one band of a multispectral camera, or a thermal picture
    exif: Mapping[int, Any]
    gps: Mapping[int, Any]
    xmp: Mapping[str, str]  # by name, without the namespace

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
        packets = [
            picture.info.get("xmp"),
            found.get(Base.XMLPacket),
            *(data for _, data in getattr(picture, "applist", ())),
        ]
    if orientation in MIRRORED:
        raise InputError(f"{path}: was mirrored after it was taken. Use the camera's own file.")
    xmp = _xmp(next((packet for packet in packets if isinstance(packet, bytes) and b"<rdf:RDF" in packet), b""))
    # The header's big binary tags would otherwise be held for every photo of a survey.
    exif = {tag: value for tag, value in exif.items() if not isinstance(value, bytes)}
    turns = TURNS.get(orientation or 1, 0)
    colour = (len(bands) >= 3 or bands == ("P",)) and "infrared" not in xmp.get("ImageSource", "").lower()
    return Tags(path, size[::-1] if upright and turns % 2 else size, turns, colour, exif, gps, xmp)


def number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def _xmp(packet: bytes) -> dict[str, str]:
    """Makers write the same value as an attribute or as an element."""
    start, end = packet.find(b"<x:xmpmeta"), packet.rfind(b"</x:xmpmeta>") + len(b"</x:xmpmeta>")
    if start < 0:
        start, end = packet.find(b"<rdf:RDF"), packet.rfind(b"</rdf:RDF>") + len(b"</rdf:RDF>")
    try:
        root = ElementTree.fromstring(packet[start:end][:LARGEST_XMP])
    except (ParseError, ValueError):
        return {}  # whatever is then missing is asked for by name
    pairs = (pair for element in root.iter() for pair in [(element.tag, element.text or ""), *element.items()])
    return {name.rpartition("}")[2]: text.strip() for name, text in pairs if 0 < len(text.strip()) < 500}
