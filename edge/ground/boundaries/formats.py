"""Chooses the reader for a map file."""

import json
from collections.abc import Iterator
from pathlib import Path

from edge.errors import InputError
from edge.files import MB, read_text
from edge.ground.boundaries.features import LARGEST_MB, Feature, checked, zipped
from edge.ground.boundaries.geojson import geojson_features
from edge.ground.boundaries.gis import layer_features, zipped_features
from edge.ground.boundaries.kml import kml_features
from edge.ground.boundaries.plan import plan_features

SUFFIXES = (".geojson", ".json", ".kml", ".kmz", ".plan", ".shp", ".zip", ".gpkg")


def read_features(path: Path) -> list[Feature]:
    """Return everything drawn in a file. A feature that cannot be used is an error, never left out."""
    try:
        if path.stat().st_size > LARGEST_MB * MB:
            raise InputError(f"{path}: larger than the limit of {LARGEST_MB} MB. Clip it to the farm.")
        features = [checked(path, feature) for feature in _features(path)]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a map.") from error
    if not features:
        hint = "a geofence or a survey" if path.suffix.lower() == ".plan" else "one"
        raise InputError(f"{path}: holds no shape. Draw {hint}, and save the file again.")
    return features


def _features(path: Path) -> Iterator[Feature]:
    match path.suffix.lower():
        case ".geojson" | ".json" | ".plan":
            try:
                document = json.loads(read_text(path, LARGEST_MB))
            except json.JSONDecodeError as error:
                raise InputError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}.") from error
            if not isinstance(document, dict) or not {"type", "features", "fileType"} & set(document):
                raise InputError(f"{path}: neither GeoJSON nor a QGroundControl plan.")
            yield from (plan_features if "fileType" in document else geojson_features)(path, document)
        case ".kml":
            yield from kml_features(path, path.read_bytes())
        case ".kmz":
            for text in zipped(path, (".kml",)).values():
                yield from kml_features(path, text)
        case ".shp" | ".gpkg":
            yield from layer_features(path)
        case ".zip":
            yield from zipped_features(path)
        case _:
            raise InputError(f"{path}: not a kind of map that Spotwing reads. Use {', '.join(SUFFIXES)}.")
