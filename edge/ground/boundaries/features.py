"""One drawn thing from a map file, and the checks that every format shares."""

import math
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import ElementTree
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.files import MB
from edge.ground.origin import Origin
from edge.problems import note

LARGEST_MB = 64
WIDEST_DEG = 5.0
CIRCLE_SIDES = 128
LARGEST_LOOP = 0.05  # of a polygon's area: a slip of the hand, and not another shape


class Feature(NamedTuple):
    label: str  # how a message names it
    shape: BaseGeometry | None  # x longitude, y latitude
    properties: Mapping[str, Any] = {}
    included: bool | None = None  # on which side of the shape to stay, where the format says so


def label_of(kind: str, number: int, name: object) -> str:
    return f"{kind} {number} ({str(name).strip()[:60]!r})" if name else f"{kind} {number}"


def fence_circle(path: Path, label: str, centre: Sequence[float], radius_m: float, included: bool) -> Feature:
    """`centre` is a latitude and a longitude. The polygon lies inside an inclusion circle, and around an exclusion."""
    if abs(centre[0]) > 90:
        raise InputError(f"{path}: {label} has swapped coordinates. Put latitude first.")
    radius_m /= 1 if included else math.cos(math.pi / CIRCLE_SIDES)
    disc = shapely.Point(0, 0).buffer(radius_m, quad_segs=CIRCLE_SIDES // 4)
    return Feature(label, Origin(*centre).shape_in_degrees(disc), {}, included)


def parse_xml(path: Path, document: bytes, kind: str) -> Element:
    try:
        return ElementTree.fromstring(document.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid {kind}: {error}. Save it again.") from error


def checked(path: Path, feature: Feature, repair: bool = False) -> Feature:
    """Return the feature with a flat, valid shape in degrees. To `repair` it is to cut small loops off."""
    where, shape = f"{path}: {feature.label}", feature.shape
    if shape is None or shape.is_empty:
        raise InputError(f"{where} has no shape. Draw it or delete it.")
    xy = shapely.get_coordinates(shape)
    if not np.isfinite(xy).all():
        raise InputError(f"{where} has a coordinate that is not a number.")
    x, y = np.abs(xy).max(axis=0)
    if x <= 90 < y <= 180:
        raise InputError(f"{where} has a latitude of {y:g}, so its coordinates are swapped. Put longitude first.")
    if x > 180 or y > 90:
        raise InputError(f"{where} is not in degrees ({xy[0, 0]:g}, {xy[0, 1]:g}). Export it in WGS 84 (EPSG:4326).")
    if np.ptp(xy[:, 0]) > 180:  # across the date line
        xy[xy[:, 0] < 0, 0] += 360
    if (span_deg := np.ptp(xy, axis=0).max()) > WIDEST_DEG:
        raise InputError(f"{where} spans {span_deg:.0f} degrees. Clip it to the farm, and export it in WGS 84.")
    shape = shapely.set_coordinates(shapely.force_2d(shape), xy)
    if repair and not shape.is_valid:
        shape = shapely.GeometryCollection([_without_loops(where, part) for part in parts_of(shape)])
    # Parts may touch or overlap, as neighbouring fields do.
    for part in [] if shape.is_valid else parts_of(shape):
        require_valid(where, part)
    return feature._replace(shape=shape)


def _without_loops(where: str, part: BaseGeometry) -> BaseGeometry:
    whole = shapely.make_valid(part)
    largest = max(parts_of(whole), key=shapely.area)
    if part.is_valid or not largest.area > (1 - LARGEST_LOOP) * whole.area:
        return part
    note(f"{where} crosses itself in a small loop, which is left out.")
    return largest


def require_valid(where: str, shape: BaseGeometry) -> None:
    if fault := re.fullmatch(r"(.*)\[(\S+) (\S+)\]", shapely.is_valid_reason(shape)):
        cause = "crosses itself" if "intersection" in fault[1] else f"is not a proper shape ({fault[1].lower()})"
        raise InputError(
            f"{where} {cause} at latitude {float(fault[3]):.7f}, longitude {float(fault[2]):.7f}. Redraw it."
        )


def parts_of(shape: BaseGeometry | None) -> list[BaseGeometry]:
    """Return the single polygons, lines and points of any shape."""
    parts, waiting = [], [shape]
    while waiting:
        part = waiting.pop()
        if hasattr(part, "geoms"):
            waiting += shapely.get_parts(part).tolist()[::-1]
        elif part is not None and not part.is_empty:
            parts.append(part)
    return parts


def zipped(path: Path, suffixes: tuple[str, ...]) -> dict[str, bytes]:
    """Return the archive's files of these kinds by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.lower().endswith(suffixes)]
            members = [member for member in members if not Path(member.filename).name.startswith(".")]
            if sum(member.file_size for member in members) > LARGEST_MB * MB:
                raise InputError(f"{path}: unpacks to more than the limit of {LARGEST_MB} MB. Clip it to the farm.")
            return {member.filename: archive.read(member) for member in members}
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable zip archive: {error}.") from error
