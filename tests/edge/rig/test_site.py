import json
from functools import partial

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.errors import InputError
from edge.ground.origin import Origin
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, SEEN
from edge.ground.zones.permitted import Zones
from edge.rig.prescription import keep_prescription, kept_prescription
from edge.rig.schema import Field
from edge.rig.site import read_site
from spotwing.setup.reference import reference_rig

ORIGIN = Origin(-33.5, -60.25)
LOCAL = pyproj.Proj(proj="ortho", lat_0=ORIGIN[0], lon_0=ORIGIN[1], ellps="WGS84")
CLEAN, GRASS, BROADLEAF = LOOKED | SEEN, LOOKED | SEEN | FIRST_PRODUCT, LOOKED | SEEN | 2 * FIRST_PRODUCT
PATCH = shapely.box(2, 2, 4, 4)
AROUND = shapely.box(0, 0, 10, 10).difference(PATCH)


def in_degrees(shape):
    return shapely.transform(shape, lambda xy: np.column_stack(LOCAL(*xy.T, inverse=True)))


def write(path, *features, swapped=False):
    entries = [
        {
            "properties": values,
            "geometry": shapely.transform(in_degrees(shape), np.fliplr if swapped else np.copy).__geo_interface__,
        }
        for shape, values in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": entries}))
    return str(path)


def rig_with(weeds=("grass", "broadleaf"), **field):
    return replace(reference_rig(weeds=weeds), field=Field(**field))


def flags(prescription, *places):
    ground = prescription(ORIGIN)
    return [int(ground.flags_at(np.array([complex(north, east)]), 0.0)[0]) for east, north in places]


def test_holes_lines_and_points_all_get_the_buffer(tmp_path):
    field = shapely.box(0, 0, 100, 100).difference(shapely.box(40, 40, 60, 60))
    zones = write(
        tmp_path / "zones.geojson", (shapely.LineString([(0, 80), (100, 80)]), {}), (shapely.Point(20, 20), {})
    )
    rig = rig_with(boundary=write(tmp_path / "field.geojson", (field, {})), no_spray=(zones,), buffer_m=3.0)
    permits = partial(read_site(rig).zones(rig, ORIGIN).permits, margin_m=1.0)
    assert not permits(np.array([50 + 63.9j, 76.1 + 10j, 23.9 + 20j, 50 + 0.9j])).any()
    assert permits(np.array([50 + 64.1j, 75.9 + 10j, 24.1 + 20j, 50 + 1.1j])).all()


def test_a_no_spray_file_with_swapped_coordinates_is_refused(tmp_path):
    zones = write(tmp_path / "zones.geojson", (PATCH, {}), swapped=True)
    with pytest.raises(InputError, match=r"zones\.geojson: .*swapped"):
        read_site(rig_with(boundary=write(tmp_path / "field.geojson", (AROUND, {})), no_spray=(zones,)))


def test_a_prescription_gives_each_product_its_ground_and_knows_nothing_beyond(tmp_path):
    path = write(
        tmp_path / "map.geojson",
        (PATCH, {"state": "weed", "class": "Grass; thistle", "rate_l_ha": None}),
        (AROUND, {"state": "clean", "rate_l_ha": 0}),
        (shapely.box(10, 0, 12, 2), {"state": "not seen", "rate_l_ha": 0}),
        (shapely.box(10, 2, 12, 4), {"state": "weed", "class": "grass", "rate_l_ha": 0}),  # struck out by the user
        (shapely.box(900, 1500, 901, 1501), {"RATE": "150", "Class": "broadleaf"}),
    )
    prescription = read_site(rig_with(prescription=path)).prescription
    assert flags(prescription, (3, 3), (2.06, 3.94), (1.94, 3), (11, 1), (11, 3), (-1, 5)) == [
        GRASS,
        GRASS,
        CLEAN,
        LOOKED,
        CLEAN,
        0,
    ]
    assert flags(prescription, (900.06, 1500.06), (900.94, 1500.94), (899.94, 1500.5)) == [BROADLEAF, BROADLEAF, 0]


def test_a_flights_copy_of_a_shapefile_outlives_the_original(tmp_path):
    path, shapes = tmp_path / "rx.v2.shp", shapely.to_wkb(in_degrees([PATCH, AROUND]))
    pyogrio.raw.write(path, shapes, [np.array([90.0, 0])], ["Tgt_Rate"], geometry_type="Polygon", crs="EPSG:4326")
    rig = rig_with(weeds=["plant"], prescription=str(path))
    (log := tmp_path / "flight").mkdir()
    assert kept_prescription(rig, log) is None
    keep_prescription(rig, log)
    path.unlink()
    assert flags(kept_prescription(rig, log), (3, 3), (8, 8)) == [GRASS, CLEAN]


WEED = {"state": "weed", "class": "grass"}


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ([(PATCH, {"name": "north end"})], "neither a state nor a rate"),
        ([(PATCH, {"rate": 100})], "names no class"),
        ([(PATCH, WEED | {"rate": "1,5"})], "decimal point"),
        ([(PATCH, WEED | {"rate": 100}), (AROUND, WEED | {"rate": 50})], "only on or off"),
        ([(PATCH, WEED), (PATCH.buffer(1), {"rate": 0})], "overlaps one to leave dry at latitude -33.4999"),
        ([(PATCH, WEED | {"class": "thistle"})], "nothing for this rig to spray"),
        ([(PATCH, WEED | {"crop": "soybean"})], "model for soybean, but field.crop is maize"),
        ([(PATCH, {"state": "missed"})], "the state 'missed'"),
        ([(shapely.Point(1, 1), WEED)], "polygons only"),
    ],
)
def test_a_prescription_that_could_spray_the_wrong_thing_is_refused(tmp_path, features, message):
    with pytest.raises(InputError, match=message):
        read_site(rig_with(crop="maize", prescription=write(tmp_path / "map.geojson", *features)))


def test_a_product_that_harms_the_crop_sprays_a_prescription_only_on_fallow(tmp_path):
    rig = rig_with(weeds=["grass"], crop="soybean", prescription=write(tmp_path / "map.geojson", (PATCH, WEED)))
    rig = replace(rig, products=(replace(rig.products[0], crop_safe=False),))
    with pytest.raises(InputError, match="not crop_safe"):
        read_site(rig)
    assert flags(read_site(replace(rig, field=replace(rig.field, crop="Fallow"))).prescription, (3, 3)) == [GRASS]


@pytest.mark.parametrize("state", ["no spray", "No_Spray", "clean", "not seen", "sprayed"])
def test_a_polygon_whose_state_says_not_to_spray_stays_dry_whatever_its_rate(tmp_path, state):
    features = (PATCH, WEED | {"state": state, "rate": 100}), (AROUND, WEED | {"DOSE": 100})
    struck, kept = flags(
        read_site(rig_with(prescription=write(tmp_path / "a.geojson", *features))).prescription, (3, 3), (8, 8)
    )
    assert struck < FIRST_PRODUCT and kept == GRASS


@given(st.integers(0, 2**32 - 1), st.floats(0.3, 4))
def test_a_margin_is_kept_from_every_edge_of_a_ragged_field(seed, margin_m):
    chance = np.random.default_rng(seed)
    ring = chance.uniform(6, 12, 40) * np.exp(2j * np.pi * np.arange(40) / 40)
    field, pond = shapely.Polygon(np.c_[ring.imag, ring.real]), shapely.Point(1, 1).buffer(0.1)
    points = chance.uniform(-12, 12, (200, 2)) @ [1, 1j]
    clear_m = shapely.distance(shapely.box(-99, -99, 99, 99) - (field - pond), shapely.points(points.imag, points.real))
    permitted = Zones(field, pond).permits(points, margin_m)
    assert not permitted[clear_m < margin_m - 0.05].any() and permitted[clear_m > margin_m + 0.18].all()
