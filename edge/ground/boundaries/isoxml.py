"""The fields in ISOBUS task data (ISO 11783-10), for which GDAL has no driver. Short names are the standard's."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import shapely
from shapely.errors import ShapelyError

from edge.errors import InputError
from edge.ground.boundaries.features import Feature, label_of, parse_xml
from edge.problems import note

BOUNDARY, HOLE = "1", "2"  # a polygon's type, and a ring's
KEPT_DRY = {
    ("PLN", "3"): "water",
    ("PLN", "4"): "building",
    ("PLN", "5"): "road",
    ("PLN", "6"): "obstacle",
    ("PLN", "11"): "buffer zone",
    ("PLN", "12"): "windbreak",
    ("LSG", "9"): "obstacle",
    ("PNT", "5"): "obstacle",
}


def task_data_features(path: Path, files: dict[str, bytes]) -> Iterator[Feature]:
    """`files` are TASKDATA.XML and the XML files beside it, by name."""
    by_name = {Path(name).stem.upper(): content for name, content in files.items()}
    if len(by_name) < len(files):
        raise InputError(f"{path}: holds several sets of task data. Keep the one of the field to be sprayed.")
    roots = [parse_xml(path, by_name["TASKDATA"], "ISOXML")]
    for name in (reference.get("A", "").upper() for reference in roots[0].findall("XFR")):
        if name.startswith("PFD") and name not in by_name:
            raise InputError(f"{path}: keeps its fields in {name[:20]}.XML, which is missing. Copy the whole folder.")
        roots += [parse_xml(path, by_name[name], "ISOXML")] if name.startswith("PFD") else []
    for number, field in enumerate((field for root in roots for field in root.iterfind("PFD")), 1):
        label = label_of("field", number, field.get("C"))
        try:
            yield from _features(path, field, label)
        except (KeyError, ValueError, ShapelyError) as error:
            raise InputError(f"{path}: {label} has points that cannot be read ({error}). Export it again.") from error


def _features(path: Path, field: Element, label: str) -> Iterator[Feature]:
    for element in field:
        kind = element.tag, element.get("A", "")
        if kind == ("PLN", BOUNDARY):
            yield Feature(label, _polygons(element), {"name": field.get("C")})
        elif kind in KEPT_DRY:
            draw = shapely.LineString if element.tag == "LSG" else shapely.MultiPoint
            shape = _polygons(element) if element.tag == "PLN" else draw(_places(element))
            yield Feature(f"the {KEPT_DRY[kind]} in {label}", shape, included=False)
        elif element.tag == "PLN":
            note(f"{path}: {label} has a polygon of type {kind[1]}, such as a headland, which is not used.")


def _polygons(polygon: Element) -> shapely.MultiPolygon:
    rings = [(ring.get("A") == HOLE, shapely.Polygon(_places(ring))) for ring in polygon.iterfind("LSG")]
    holes, shells = ([ring for is_hole, ring in rings if is_hole == wanted] for wanted in (True, False))
    if not shells:  # some terminals draw an obstacle as a hole alone
        return shapely.MultiPolygon(holes)
    return shapely.MultiPolygon(
        [
            (shell.exterior.coords, [hole.exterior.coords for hole in holes if hole.intersects(shell)])
            for shell in shells
        ]
    )


def _places(element: Element) -> list[tuple[float, float]]:
    if element.find(".//PNT[@J]") is not None:
        raise ValueError("they are in a binary file")
    return [(float(point.attrib["D"]), float(point.attrib["C"])) for point in element.iter("PNT")]
