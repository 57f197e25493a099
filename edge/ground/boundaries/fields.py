"""What the shapes in a boundary file and a no-spray file mean. Whatever could mean two things is refused."""

from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edge.errors import InputError
from edge.ground.boundaries.features import Feature, parts_of, require_valid
from edge.ground.boundaries.formats import read_features

MOST_FIELDS = 2000
MOST_OVERLAP = 0.1  # of the smaller of two fields; neighbours drawn by hand overlap by slivers


def read_boundary(path: Path) -> tuple[list[BaseGeometry], list[BaseGeometry]]:
    """Return the fields, and the no-spray zones: their holes and a geofence's exclusions."""
    parts = _parts(path)
    fences = [part for part in parts if part.included]
    areas = fences or [part for part in parts if part.included is None]
    if not areas:
        raise InputError(f"{path}: has exclusion fences only. Add an inclusion fence around the field.")
    if len(areas) > MOST_FIELDS:
        raise InputError(
            f"{path}: holds {len(areas)} fields, and the limit is {MOST_FIELDS}. Export only those to be sprayed."
        )
    for area in areas:
        if not isinstance(area.shape, shapely.Polygon):
            raise InputError(
                f"{path}: {area.label} is a point or an open line, not an area. Draw fields as polygons, "
                "and put ditches and wells in a no-spray file."
            )
    fields: list[BaseGeometry] = [area.shape for area in areas]
    holes = [shapely.Polygon(ring) for field in fields for ring in field.interiors]
    # ArduPilot keeps the vehicle inside every inclusion fence at once.
    if fences and (common := shapely.intersection_all(fields)).area > 0:
        fields = [part for part in parts_of(common) if part.area > 0]
    else:
        _refuse_overlaps(path, areas)
    return fields, holes + [part.shape for part in parts if part.included is False]


def read_no_spray(path: Path) -> list[BaseGeometry]:
    """Return every polygon, line and point of the file."""
    parts = _parts(path)
    for part in parts:
        if part.included or (part.included is None and path.suffix.lower() == ".plan"):
            raise InputError(
                f"{path}: {part.label} marks ground to fly over, not to keep off. "
                "Make it an exclusion fence, or name this file as the boundary."
            )
    return [part.shape for part in parts]


def _parts(path: Path) -> list[Feature]:
    """Return single shapes. A closed line stands for the area inside it."""
    parts = []
    for feature in read_features(path):
        for shape in parts_of(feature.shape):
            if isinstance(shape, shapely.LineString) and shape.is_closed and len(shape.coords) > 3:
                shape = shapely.Polygon(shape.coords)
                require_valid(f"{path}: {feature.label}", shape)
            parts.append(feature._replace(shape=shape))
    return parts


def _refuse_overlaps(path: Path, areas: list[Feature]) -> None:
    shapes = np.array([area.shape for area in areas])
    for first, second in shapely.STRtree(shapes).query(shapes).T:
        small, large = shapes[first], shapes[second]
        rival = first != second and small.area <= large.area and not small.equals(large)
        if rival and small.intersection(large).area > MOST_OVERLAP * small.area:
            raise InputError(
                f"{path}: {areas[first].label} lies on {areas[second].label}, so it may be a field or something to "
                "keep off. Merge the two, make it a hole, or move it to a no-spray file."
            )
