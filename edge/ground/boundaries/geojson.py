"""GeoJSON."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely.geometry
from shapely.errors import ShapelyError

from edge.errors import InputError
from edge.ground.boundaries.features import Feature, label_of
from edge.ground.boundaries.gis import in_degrees

WGS_84 = re.compile(r"(CRS84|EPSG:[\d.:]*\b(4326|4979))$", re.IGNORECASE)


def geojson_features(path: Path, document: dict[str, Any]) -> Iterator[Feature]:
    entries = document.get("features", [document])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f'{path}: not GeoJSON, since "features" is not a list of features.')
    system = _system(path, document)
    for number, entry in enumerate(entries, 1):
        properties = entry["properties"] if isinstance(entry.get("properties"), dict) else {}
        label, geometry = label_of("feature", number, properties.get("name")), entry.get("geometry", entry)
        try:
            shape = None if geometry is None else shapely.geometry.shape(geometry)
        except (ShapelyError, ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise InputError(f"{path}: {label} is not a GeoJSON shape: {error}. Export the file again.") from error
        yield Feature(label, shape if system is None else in_degrees(path, shape, system), properties)


def _system(path: Path, document: dict[str, Any]) -> str | None:
    """Return the coordinate system unless it is WGS 84. QGIS still writes this member of the 2008 format."""
    match document.get("crs"):
        case None:
            return None
        case {"properties": {"name": str(name)}}:
            return None if WGS_84.search(name) else name
    raise InputError(f'{path}: its "crs" names no coordinate system. Export it in WGS 84 (EPSG:4326).')
