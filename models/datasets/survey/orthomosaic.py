"""A GeoTIFF orthomosaic, read a window at a time. It needs the maps extra."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.vision.evidence import Region
from edge.vision.model import Picture
from models.datasets.survey.bands import bands_of

CACHE_BYTES = 48 * 2**20  # GDAL would take a twentieth of the machine's memory
MOST_GIGAPIXELS = 200
SQUARE = 1.02  # pixels more oblong than this are resampled


class Orthomosaic:
    """Its own pixels are square on the ground, which those of a file in degrees are not."""

    def __init__(self, path: Path, source: Any) -> None:
        self.path, self._source = path, source
        if source.crs is None or source.transform.is_identity or source.transform.is_degenerate:
            raise InputError(f"{path}: has no place on Earth. Export it as a GeoTIFF with a coordinate system.")
        if source.width * source.height > MOST_GIGAPIXELS * 1e9:
            raise InputError(f"{path}: over the limit of {MOST_GIGAPIXELS} gigapixels. Cut it into parts.")
        self._bands = bands_of(path, source)
        self._to_degrees = pyproj.Transformer.from_crs(source.crs.to_wkt(), "EPSG:4326", always_xy=True)
        self._matrix = np.reshape(source.transform[:9], (3, 3))
        latitudes, longitudes = self.to_degrees(
            source.width / 2 + np.array([0, 1, 0]), source.height / 2 + np.array([0, 0, 1])
        )
        if not (np.abs(latitudes) < 89).all():
            raise InputError(f"{path}: its coordinates do not fit its coordinate system. Export it again.")
        self.local_frame = LocalFrame(float(latitudes[0]), float(longitudes[0]))
        sides_m = np.hypot(*self.local_frame.to_metres(latitudes[1:], longitudes[1:]))
        self._steps = sides_m.max() / sides_m if sides_m.max() > SQUARE * sides_m.min() else np.ones(2)
        self._matrix = self._matrix * (*self._steps, 1)
        self.gsd_mm = 1000 * math.sqrt((sides_m * self._steps).prod())
        self.size = int(source.width / self._steps[0]), int(source.height / self._steps[1])
        self.in_strips = source.block_shapes[0][1] == source.width

    def to_degrees(self, columns: NDArray[Any], rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return latitudes and longitudes."""
        longitudes, latitudes = self._to_degrees.transform(*(self._matrix @ (columns, rows, np.ones(len(rows))))[:2])
        return latitudes, longitudes

    def to_pixels(self, latitudes: NDArray[Any], longitudes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return columns and rows."""
        x, y = self._to_degrees.transform(longitudes, latitudes, direction="INVERSE")
        columns, rows, _ = np.linalg.solve(self._matrix, np.array([x, y, np.ones(len(x))]))
        return columns, rows

    def read(self, region: Region) -> Picture | None:
        """Return the region with black where the file has no data, or None if it has none there at all."""
        left, top, right, bottom = region
        across, down = self._steps
        window = rasterio.windows.Window(left * across, top * down, (right - left) * across, (bottom - top) * down)
        shape, source, bands = (bottom - top, right - left), self._source, self._bands
        valid, flags = None, source.mask_flag_enums[bands.rgb[0] - 1]
        if bands.alpha:
            valid = source.read(bands.alpha, window=window, out_shape=shape) > bands.opaque_from
        if MaskFlags.all_valid not in flags and MaskFlags.alpha not in flags:
            own = bands.rgb[:1] if MaskFlags.per_dataset in flags else bands.rgb
            kept = (source.read_masks(own, window=window, out_shape=(len(own), *shape)) >= 128).any(0)
            valid = kept if valid is None else valid & kept
        if valid is not None and not valid.any():
            return None
        rgb = np.empty((*shape, 3), np.uint8)
        if source.dtypes[0] == "uint8":
            source.read(bands.rgb, out=rgb.transpose(2, 0, 1), window=window, resampling=Resampling.bilinear)
        for plane, band in enumerate(bands.rgb if source.dtypes[0] != "uint8" else ()):
            values = source.read(band, window=window, out_shape=shape, out_dtype="f4", resampling=Resampling.bilinear)
            values *= 255 / bands.white
            rgb[..., plane] = np.nan_to_num(values, copy=False).clip(0, 255, out=values).round(out=values)
        if valid is not None and not valid.all():
            rgb *= valid[..., None]
        return rgb


@contextmanager
def open_orthomosaic(path: Path) -> Iterator[Orthomosaic]:
    """Damage met inside the block also becomes a message that names the file."""
    path.stat()
    try:
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), _open(path) as source:
            yield Orthomosaic(path, source)
    except (RasterioError, pyproj.exceptions.ProjError) as error:
        raise InputError(f"{path}: not a readable GeoTIFF ({error.__cause__ or error}). Export it again.") from error


def is_orthomosaic(path: Path) -> bool:
    """Return whether a file is a TIFF with a place on Earth, which a camera's own TIFF is not."""
    try:
        with _open(path) as source:
            return source.crs is not None or not source.transform.is_identity
    except RasterioError:
        return False


def _open(path: Path) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(path.absolute(), driver="GTiff")
