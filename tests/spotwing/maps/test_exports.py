import os
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from lxml import etree

from edge.ground.boundaries import read_features
from edge.ground.weed_map import LOOKED
from edge.ground.zones.permitted import Zones
from models.training.progress import quietly
from spotwing.maps.exports import terminals, vectors
from spotwing.maps.exports.layers import weed_layer
from spotwing.maps.ground import CellState, CellWindow
from spotwing.maps.outputs import Place, publish
from spotwing.maps.request import MapRequest
from tests.spotwing.maps.grounds import FRAME, ground_with
from tests.spotwing.maps.surveys import read_layer

GEOD = pyproj.Geod(ellps="WGS84")
NAME = '<b>Süß&"gras"</b>]]>\x07'
FIELD = shapely.box(-30, -25, 45, 30).difference(shapely.box(-9, -9, -7, -7))


def place_at(north_m, east_m):
    return GEOD.fwd(*FRAME[::-1], np.degrees(np.arctan2(east_m, north_m)), np.hypot(north_m, east_m))[:2]


WEED, CLEAN, GLARE, POND, BEYOND = (
    place_at(*at) for at in ((7.625, 12.125), (-5.2, 3.3), (2.025, 2.025), (-8, -8), (28, 43))
)


def published(folder, weeds, terminals=("agras", "shapefile", "isoxml")):
    ground = ground_with(CellWindow(-200, -200, 400, 500), weeds, classes=(NAME, "broadleaf"))
    ground.sight.write(np.array([40]), np.array([40]), np.array([LOOKED]))
    request = MapRequest(folder, folder, terminals=terminals, buffer_m=0.0)
    return publish(folder, request, ground, 0.0, Place(Zones(FIELD), [FIELD], "soybean", None, 180.0))


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    dose = published(folder, {(152, 242): 1}).prescriptions["agras"]
    assert (dose.hectares, dose.litres) == pytest.approx((0.25e-4, 0.25e-4 * 180))
    return folder


def value_at(path, place, column):
    shapes, columns = read_layer(path)
    (found,) = np.flatnonzero(shapely.contains_xy(shapes, *place))
    return columns[column][found]


def kml_value_at(path, place, column):
    (feature,) = (feature for feature in read_features(path) if shapely.contains_xy(feature.shape, *place))
    return feature.properties[column]


@pytest.mark.parametrize("name", ["weeds.geojson", "weeds.shp", "weeds.kml"])
def test_gdal_finds_each_state_in_its_place(maps, name):
    assert pyogrio.read_info(maps / name)["crs"] == "EPSG:4326"
    column = "Name" if name.endswith("kml") else "state"
    assert [value_at(maps / name, place, column) for place in (WEED, CLEAN, GLARE)] == ["weed", "clean", "not seen"]


def test_typed_names_stay_text(maps):
    assert value_at(maps / "weeds.geojson", WEED, "class") == value_at(maps / "weeds.shp", WEED, "class") == NAME
    assert kml_value_at(maps / "weeds.kml", WEED, "class") == NAME.replace("\x07", " ")
    assert ElementTree.parse(maps / "weeds.kml").find(".//{*}b") is None


@pytest.mark.parametrize("name", ["prescription.geojson", "prescription.shp", "Rx/prescription.shp"])
def test_all_of_the_field_has_a_rate_and_untreated_ground_a_zero(maps, name):
    places = (WEED, CLEAN, GLARE, POND, BEYOND)
    assert [value_at(maps / name, place, "rate_l_ha") for place in places] == [180, 0, 0, 0, 0]
    assert [value_at(maps / name, place, "state") for place in places] == [
        "weed",
        "clean",
        "not seen",
        "no spray",
        "not seen",
    ]
    assert shapely.union_all(read_layer(maps / name)[0]).contains(FRAME.shape_in_degrees(FIELD))


@pytest.mark.parametrize("name", ["prescription.tif", "DJI/Rx/prescription.tiff"])
@pytest.mark.parametrize("source", ["INTERNAL", "WORLDFILE"])
def test_a_rate_geotiff_and_its_world_file_put_the_rate_on_the_weed(maps, name, source):
    with rasterio.open(maps / name, GEOREF_SOURCES=source) as file:
        assert file.nodata is None and (source == "WORLDFILE" or file.crs.to_epsg() == 4326)
        assert [rate for (rate,) in file.sample([WEED, CLEAN, GLARE, POND, BEYOND])] == [180, 0, 0, 0, 0]
        (row,), (column,) = np.nonzero(file.read(1))
        assert GEOD.inv(*file.xy(row, column), *place_at(7.75, 12.25))[2] < 0.005


def test_the_weed_geotiff_keeps_the_states_apart(maps):
    with rasterio.open(maps / "weeds.tif") as file:
        names = [file.tags(1).get(f"STATE_{state}") for (state,) in file.sample([WEED, CLEAN, GLARE, place_at(20, 20)])]
    assert names == ["weed", "clean", "not seen", None]


def test_agras_gets_the_fields_outline(maps):
    (outline,), _ = read_layer(maps / "DJI/Shapefile/boundary.shp")
    assert abs(GEOD.geometry_area_perimeter(outline)[0]) == pytest.approx(FIELD.area, rel=1e-3)


def test_the_isoxml_grid_puts_the_rate_on_the_weed(maps):
    task = ElementTree.parse(maps / "TASKDATA/TASKDATA.XML").find("TSK")
    grid = task.find("GRD").attrib
    rates = {int(zone.get("A")): int(zone.find("PDV").get("B")) for zone in task.iter("TZN")}
    cells = np.fromfile(maps / "TASKDATA" / f"{grid['G']}.BIN", np.uint8).reshape(int(grid["F"]), int(grid["E"]))
    south, west, down, across = (float(grid[name]) for name in "ABCD")
    found = [
        rates[cells[int((y - south) / down), int((x - west) / across)]] for x, y in (WEED, CLEAN, GLARE, POND, BEYOND)
    ]
    assert found == [180 * 1e6 / 1e4 / 0.01, 0, 0, 0, 0]  # cubic millimetres a square metre, in hundredths
    assert [rates[int(task.get(name))] for name in "HIJ"] == [0, 0, 0]


def test_the_isoxml_task_passes_its_schema(maps):
    if not (schema := os.environ.get("SPOTWING_ISOXML_XSD")):
        pytest.skip("set SPOTWING_ISOXML_XSD to ISO11783_TaskFile_V3-3.xsd")
    etree.XMLSchema(file=schema).assertValid(etree.parse(maps / "TASKDATA/TASKDATA.XML"))


def test_a_speckled_map_stays_valid_and_is_coarsened_to_fit_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setattr(terminals, "LARGEST_BYTES", 12_000)
    monkeypatch.setattr(vectors, "BATCH_POINTS", 500)
    chance = np.random.default_rng(1)
    cells = np.concatenate([chance.integers(-200, 200, (600, 2)), chance.integers(60, 90, (700, 2))])
    weeds = {tuple(cell): 1 for cell in cells}
    summary = published(tmp_path, weeds, ("shapefile",))
    assert summary.prescriptions["shapefile"].cell_m > summary.prescriptions["prescription"].cell_m
    assert max(path.stat().st_size for path in (tmp_path / "Rx").iterdir()) <= 12_000
    for name in ("weeds.geojson", "weeds.shp"):
        shapes, columns = read_layer(tmp_path / name)
        assert shapely.is_valid(shapes).all()
        area_m2 = sum(abs(GEOD.geometry_area_perimeter(shape)[0]) for shape in shapes[columns["state"] == "weed"])
        assert area_m2 == pytest.approx(len(weeds) * 0.05**2, rel=0.01)


def test_an_outline_that_touches_itself_becomes_a_polygon_with_a_hole(monkeypatch):
    square = [(5, 5), (6, 5), (6, 6), (5, 6), (5, 5)]
    touching = [(0, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (2, 2), (2, 3), (0, 3), (0, 0)]
    traced = [({"coordinates": [ring]}, CellState.CLEAN) for ring in (square, touching)]
    monkeypatch.setattr("rasterio.features.shapes", lambda *_: traced)
    (batch,) = weed_layer(ground_with(CellWindow(0, 0, 8, 8), {}), quietly)
    assert shapely.is_valid(batch.polygons).all() and shapely.get_num_interior_rings(batch.polygons).tolist() == [0, 1]
