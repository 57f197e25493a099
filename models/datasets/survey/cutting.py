"""An orthomosaic with class polygons drawn over it, cut into the pictures and masks that training reads."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import InputError
from edge.files import find_files

RASTERS = (".tif", ".tiff")
VECTORS = (".gpkg", ".geojson", ".shp", ".kml")


@contextmanager
def as_data_set(data: Path, labels: Path | None = None) -> Iterator[tuple[Path, float | None]]:
    """Yield a data set's folder, and its ground scale if it is a survey. Any other data set is yielded as it is.

    A survey is a GeoTIFF, or a folder with one, and a file of polygons: `labels`, or the one beside it.
    """
    folder = data if data.is_dir() else data.parent
    files = find_files(folder, recursive=False)
    rasters = [path for path in (files if data.is_dir() else [data]) if path.suffix.lower() in RASTERS]
    vectors = [labels] if labels else [path for path in files if path.suffix.lower() in VECTORS]
    if labels is None and (not rasters or (data.is_dir() and not vectors)):
        yield data, None
        return
    if len(rasters) != 1:
        raise InputError(
            f"{data}: holds {len(rasters)} GeoTIFFs. Name the orthomosaic that the polygons were drawn on."
        )
    vectors = [path for path in vectors if path.stem == rasters[0].stem] or vectors
    if len(vectors) != 1:
        raise InputError(f"{rasters[0]}: has {len(vectors)} files of polygons beside it. Name one with --labels.")
    try:
        from models.datasets.survey.chips import write_chips
    except ModuleNotFoundError as error:
        raise InputError(f"{rasters[0]}: needs {error.name}. Install it with: pip install 'spotwing[maps]'") from error

    with tempfile.TemporaryDirectory(prefix="spotwing-") as scratch:
        chips = Path(scratch, rasters[0].stem)
        yield chips, write_chips(rasters[0], vectors[0], chips)
