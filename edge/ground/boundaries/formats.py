"""Chooses the reader for a map file."""

import json
from collections.abc import Iterator
from pathlib import Path

from edge.errors import InputError
from edge.files import MB, find_files, read_text
from edge.ground.boundaries.features import LARGEST_MB, Feature, checked, zipped
from edge.ground.boundaries.geojson import geojson_features
from edge.ground.boundaries.gis import layer_features, zipped_features
from edge.ground.boundaries.isoxml import task_data_features
from edge.ground.boundaries.kml import kml_features
from edge.ground.boundaries.mission_planner import table_features
from edge.ground.boundaries.plan import plan_features
from edge.problems import Problems

SUFFIXES = (".geojson", ".json", ".kml", ".kmz", ".plan", ".poly", ".fen", ".waypoints", ".shp", ".zip", ".gpkg")
TASK_DATA = "TASKDATA.XML"


def read_features(path: Path, repair: bool = False) -> list[Feature]:
    """Return everything drawn in a file. A feature that cannot be used is an error, never left out."""
    features, faults = [], Problems()
    try:
        if path.stat().st_size > LARGEST_MB * MB:
            raise InputError(f"{path}: larger than the limit of {LARGEST_MB} MB. Clip it to the farm.")
        with faults.caught():
            for feature in _features(path):
                with faults.caught():
                    features.append(checked(path, feature, repair))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a map.") from error
    faults.raise_any()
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
        case ".poly" | ".fen" | ".waypoints" | ".txt":
            yield from table_features(path)
        case ".zip" if zipped(path, (".shp",)):
            yield from zipped_features(path)
        case ".zip" if zipped(path, (TASK_DATA.lower(),)):
            yield from task_data_features(path, zipped(path, (".xml",)))
        case ".zip":
            raise InputError(f"{path}: holds neither a Shapefile nor ISOXML task data. Unzip it, and name the map.")
        case _ if files := _task_data(path):
            yield from task_data_features(path, files)
        case _:
            raise InputError(
                f"{path}: not a kind of map that Spotwing reads. Use {', '.join(SUFFIXES)} or {TASK_DATA}."
            )


def _task_data(path: Path) -> dict[str, bytes]:
    """Return the files that hold the fields of an unzipped set of task data, given its main file or its folder."""
    files = find_files(path if path.is_dir() else path.parent, recursive=False)
    main = next((file for file in files if file.name.upper() == TASK_DATA), None) if path.is_dir() else path
    if main is None or main.suffix.lower() != ".xml":
        return {}
    others = [file for file in files if file.name.upper().startswith("PFD") and file.suffix.lower() == ".xml"]
    return {file.name: file.read_bytes() for file in others} | {TASK_DATA: main.read_bytes()}
