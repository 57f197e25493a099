"""KML, as Google Earth, AgOpenGPS and DJI's apps write it."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import shapely
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.ground.boundaries.features import Feature, label_of, parse_xml
from edge.problems import note

DEEPEST = 32
AGOPENGPS_FOLDERS = {"Field Stats", "AB_Lines", "Curve_Lines", "Recorded Path", "Flags", "Sections"}


def kml_features(path: Path, document: bytes) -> Iterator[Feature]:
    root = parse_xml(path, document, "KML")
    holes = _keep_agopengps_boundaries(path, root)
    if root.find(".//{*}NetworkLink") is not None:
        raise InputError(f"{path}: links to another file, whose shapes would be missed. Save the shapes themselves.")
    for number, placemark in enumerate(root.iterfind(".//{*}Placemark"), 1):
        name = placemark.findtext("{*}name")
        label = label_of("placemark", number, name)
        try:
            shape = shapely.GeometryCollection(list(_shapes(placemark, 0)))
        except (ShapelyError, ValueError, TypeError) as error:
            raise InputError(f"{path}: {label} cannot be read: {error}. Redraw it.") from error
        values = {data.get("name", ""): data.findtext("{*}value") for data in placemark.iterfind(".//{*}Data")}
        values |= {data.get("name", ""): data.text for data in placemark.iterfind(".//{*}SimpleData")}
        yield Feature(label, shape, {"name": name, **values}, False if placemark in holes else None)


def _keep_agopengps_boundaries(path: Path, root: Element) -> set[Element]:
    """Drop its guidance lines, flags and worked ground, and return the boundaries after each field's first: holes."""
    holes: set[Element] = set()
    for parent in [*root.iterfind(".//{*}Document"), *root.iterfind(".//{*}Folder")]:
        folders = {folder.findtext("{*}name", ""): folder for folder in parent.iterfind("{*}Folder")}
        if "Boundaries" in folders and not folders.keys().isdisjoint(AGOPENGPS_FOLDERS - {"Flags", "Sections"}):
            holes.update(folders["Boundaries"].findall("{*}Placemark")[1:])
            for name in folders.keys() & AGOPENGPS_FOLDERS:
                parent.remove(folders[name])
                if name == "Flags" and folders[name].find("{*}Placemark") is not None:
                    note(f"{path}: its flags are not used. To keep off what they mark, put them in a no-spray file.")
    return holes


def _shapes(parent: Element, depth: int) -> Iterator[BaseGeometry]:
    if depth > DEEPEST:
        raise ValueError(f"it is nested more than {DEEPEST} deep")
    for element in parent:
        match kind := element.tag.rpartition("}")[2]:
            case "MultiGeometry":
                yield from _shapes(element, depth + 1)
            case "Polygon":
                outer = element.findall("{*}outerBoundaryIs/{*}LinearRing")
                if len(outer) != 1:
                    raise ValueError("a polygon needs one outer boundary")
                holes = element.iterfind("{*}innerBoundaryIs/{*}LinearRing")
                yield shapely.Polygon(_places(outer[0]), [_places(hole) for hole in holes])
            case "LinearRing":
                yield shapely.Polygon(_places(element))
            case "LineString":
                yield shapely.LineString(_places(element))
            case "Point":
                yield shapely.MultiPoint(_places(element))
            case "Track" | "MultiTrack" | "Model":
                raise ValueError(f"it is a {kind}, not a polygon, path or pin")


def _places(element: Element) -> list[tuple[float, float]]:
    text = re.sub(r" ?, ?", ",", " ".join(element.findtext("{*}coordinates", "").split()))
    places = [place.split(",") for place in text.split()]
    if not places:
        raise ValueError("it is empty")
    if not all(2 <= len(place) <= 3 for place in places):
        raise ValueError("coordinates must be longitude,latitude or longitude,latitude,height, with decimal points")
    return [(float(place[0]), float(place[1])) for place in places]
