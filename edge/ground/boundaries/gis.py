"""Shapefiles, GeoPackages and other coordinate systems, through the maps extra."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError

from edge.errors import InputError
from edge.ground.boundaries.features import Feature, label_of, zipped

# GDAL goes by a file's content, and some of its formats only point to other files.
SIGNATURES = {".shp": b"\x00\x00\x27\x0a", ".gpkg": b"SQLite format 3"}
INSTALL = "needs the maps extra: pip install 'spotwing[maps]'. Or export it as GeoJSON in WGS 84."


def layer_features(path: Path, source: Path | None = None) -> Iterator[Feature]:
    """Yield the features of every layer. `source` is the file itself, if it was unpacked from `path`."""
    try:
        import pyogrio
    except ImportError as error:
        raise InputError(f"{path}: {INSTALL}") from error
    source = source or path
    with source.open("rb") as file:
        if not file.read(16).startswith(SIGNATURES[source.suffix.lower()]):
            raise InputError(f"{path}: not what its ending {source.suffix} says. Export it again.")
    try:
        for layer in [name for name, kind in pyogrio.list_layers(source) if kind is not None]:
            about, _, shapes, columns = pyogrio.raw.read(source, layer=layer, force_2d=True)
            if not about["crs"]:
                raise InputError(
                    f"{path}: names no coordinate system. Keep the .prj file beside it, or export it again."
                )
            for row, shape in enumerate(in_degrees(path, shapely.from_wkb(shapes), about["crs"])):
                values = {str(name): column[row] for name, column in zip(about["fields"], columns, strict=True)}
                yield Feature(label_of(f"{layer} feature", row + 1, values.get("name")), shape, values)
    except (RuntimeError, ShapelyError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error


def zipped_features(path: Path) -> Iterator[Feature]:
    """Yield the features of every Shapefile in a zip, which is how farm software hands them out."""
    with tempfile.TemporaryDirectory() as folder:
        stems: dict[str, Path] = {}
        for name, data in zipped(path, (".shp", ".shx", ".dbf", ".prj", ".cpg")).items():
            stem = stems.setdefault(name[:-4].casefold(), Path(folder, f"layer{len(stems) + 1}"))
            stem.with_suffix(name[-4:].lower()).write_bytes(data)
        for source in sorted(Path(folder).glob("*.shp")):
            yield from layer_features(path, source)


def in_degrees(path: Path, shapes: Any, system: str) -> Any:
    """Return a shape, or an array of them, in WGS 84."""
    try:
        transform = _transformer(system).transform
    except ImportError as error:
        raise InputError(f"{path}: is in {system[:60]}, which {INSTALL}") from error
    except RuntimeError as error:
        raise InputError(f"{path}: {system[:60]} is not a known coordinate system. Export it in WGS 84.") from error
    return shapely.transform(shapes, lambda xy: np.column_stack(transform(*xy.T.tolist())))


@functools.lru_cache(maxsize=4)
def _transformer(system: str) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
