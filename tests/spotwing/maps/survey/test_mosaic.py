import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.enums import ColorInterp

from edge.ground.local_frame import LocalFrame
from edge.ground.weed_map import LOOKED, SEEN, Marks
from spotwing.maps.exports.rasters import write_states
from spotwing.maps.ground import CellState, GroundMap
from spotwing.maps.survey import mosaic
from tests.spotwing.maps.surveys import COLOURS, read_layer

GEOD = pyproj.Geod(ellps="WGS84")
WEEDS_M = [(0.0, 0.0), (-2.5, 1.5), (2.0, -1.2)]  # east and north of the middle


def write_mosaic(path, crs, longitude, latitude, gsd_m=0.005, **options):
    """Write 7 by 5 m of ground with three tufts of grass, and no data in a band at its top."""
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    local = pyproj.Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")
    (x, x_east, x_north), (y, y_east, y_north) = project(*local([0, 1, 0], [0, 0, 1], inverse=True))
    across, down = gsd_m * np.hypot(x_east - x, y_east - y), gsd_m * np.hypot(x_north - x, y_north - y)
    across = down = min(across, down)  # in degrees, that makes the pixels oblong on the ground
    width, height = (
        round(7 * np.hypot(x_east - x, y_east - y) / across),
        round(5 * np.hypot(x_north - x, y_north - y) / down),
    )
    transform = rasterio.Affine(across, 0, x - across * width / 2, 0, -down, y + down * height / 2)
    labels, places = np.zeros((height, width), np.uint8), np.column_stack(local(*np.transpose(WEEDS_M), inverse=True))
    for place in places:
        row, column = rasterio.transform.rowcol(transform, *project(*place))
        labels[row - 20 : row + 20, column - 20 : column + 20] = 2
    bands = np.dstack([COLOURS[labels], np.full_like(labels, 255)])
    bands[: height // 10] = (255, 255, 255, 0)
    with rasterio.open(
        path, "w", "GTiff", width, height, 4, crs, transform, "uint8", photometric="rgb", **options
    ) as file:
        file.colorinterp = (ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha)
        file.write(bands.transpose(2, 0, 1))
    return places


@pytest.mark.parametrize(
    ("crs", "longitude", "latitude", "options"),
    [
        ("EPSG:32722", -54.0, -25.0, {"tiled": True}),  # across the edge of its UTM zone
        ("EPSG:4326", -1.5, 55.0, {}),
        ("EPSG:3857", 25.0, 61.0, {"tiled": True, "compress": "deflate"}),
        ("EPSG:2277", -98.1, 30.2, {}),  # in feet
        ("EPSG:32760", 179.99999, -16.8, {"tiled": True}),
    ],
)
def test_weeds_of_an_orthomosaic_are_mapped_in_place(run_map, tmp_path, monkeypatch, crs, longitude, latitude, options):
    monkeypatch.setattr(mosaic, "SIDE_PX", 700 - mosaic.MARGIN_PX)  # a seam runs through the middle tuft
    places = write_mosaic(tmp_path / "field.tif", crs, longitude, latitude, **options)
    status, summary, _ = run_map(tmp_path / "field.tif", "--model", "painted", "--threads", 2)
    assert status == 0 and summary["buffer_m"] > 2
    assert 1e4 * summary["hectares"]["not seen"] == pytest.approx(3.5, abs=0.5)
    assert 1e4 * sum(summary["hectares"].values()) == pytest.approx(35, abs=0.3)
    shapes, columns = read_layer(tmp_path / "maps/weeds.geojson")
    tufts = shapely.get_coordinates(
        shapely.centroid(shapely.get_parts(shapely.union_all(shapes[columns["state"] == "weed"])))
    )
    assert len(tufts) == 3 and set(columns["class"][columns["state"] == "weed"]) == {"grass"}
    for place in places:
        assert GEOD.inv(*np.broadcast_to(place, tufts.shape).T, *tufts.T)[2].min() < 0.05


def test_an_orthomosaic_that_cannot_be_used_is_refused(run_map, tmp_path):
    path = tmp_path / "field.tif"
    write_mosaic(path, "EPSG:32722", -51.0, -25.0, gsd_m=0.04)
    assert "Fly at 20% of this survey's height" in run_map(path, "--model", "painted")[2]
    write_mosaic(path, "EPSG:32722", -51.0, -25.0, tiled=True)
    path.write_bytes(path.read_bytes()[:2_000_000])
    assert "not a readable GeoTIFF" in run_map(path, "--model", "painted")[2]
    path.unlink()
    with rasterio.open(path, "w", "GTiff", 64, 64, 5, "EPSG:32722", rasterio.Affine.scale(0.01), "uint16"):
        pass
    assert "5 bands of uint16" in run_map(path, "--model", "painted")[2]


def test_the_raster_of_states_opens_outside_gdal_even_with_empty_tiles(tmp_path):
    ground = GroundMap(LocalFrame(48.0, 11.0), 0.05, ["weed"])
    ground.mark(Marks(np.array([0, 3000]), np.array([0, 3000]), np.full(2, LOOKED | SEEN)))
    write_states(tmp_path / "weeds.tif", ground)
    assert np.count_nonzero(np.asarray(Image.open(tmp_path / "weeds.tif")) == CellState.CLEAN) == 2
