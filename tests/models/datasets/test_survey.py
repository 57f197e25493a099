import numpy as np
import pyogrio
import pytest
import rasterio
import shapely

from edge.errors import InputError
from models.datasets.masks import read_mask_set
from models.datasets.survey.cutting import as_data_set

WEST, NORTH, GSD_M = 500_000.0, 7_200_000.0, 0.004
# Columns and rows, and the red that is painted there.
PATCHES = {
    "Soil": ((100, 100, 900, 500), 60),
    "grass": ((600, 200, 700, 300), 120),
    "maize": ((50, 700, 250, 800), 180),
}


def write_labels(path, names=tuple(PATCHES), east_m=0.0, column="class"):
    boxes = np.array([box for box, _ in PATCHES.values()]) * GSD_M * (1, -1, 1, -1) + (WEST + east_m, NORTH) * 2
    shapes, names = shapely.to_wkb(shapely.box(*boxes.T)), np.array(names, object)
    pyogrio.raw.write(path, shapes[::-1], [names[::-1]], [column], geometry_type="Polygon", crs="EPSG:32722")
    return path


@pytest.fixture
def mosaic(tmp_path):
    rgb = np.full((3, 1300, 1900), 240, np.uint8)
    for (left, top, right, bottom), red in PATCHES.values():
        rgb[0, top:bottom, left:right] = red
    transform = rasterio.Affine(GSD_M, 0, WEST, 0, -GSD_M, NORTH)
    with rasterio.open(tmp_path / "field.tif", "w", "GTiff", 1900, 1300, 3, "EPSG:32722", transform, "uint8") as file:
        file.write(rgb)
    return tmp_path / "field.tif"


@pytest.mark.parametrize("name", ["classes.gpkg", "classes.shp", "field.geojson"])
def test_polygons_label_their_own_pixels_and_no_others(mosaic, name):
    write_labels(mosaic.with_name(name))
    with as_data_set(mosaic if name.startswith("field") else mosaic.parent) as (folder, gsd_mm):
        data_set, counts = read_mask_set(folder), {}
        for split in ("train", "val"):
            pairs = [sample.read() for sample in data_set.split(split)]
            assert all((rgb[mask != 255, 0] == 60 + 60 * mask[mask != 255]).all() for rgb, mask in pairs)
            counts[split] = sum(np.bincount(mask.ravel())[:3] for _, mask in pairs)
    assert gsd_mm == pytest.approx(4.0 / 0.9996, rel=1e-4)  # UTM's scale on its central meridian
    assert data_set.classes == ("Soil", "grass", "maize")
    assert (counts["train"] + counts["val"]).tolist() == [800 * 400 - 100 * 100, 100 * 100, 200 * 100]
    assert counts["val"] / (counts["train"] + counts["val"]) == pytest.approx([0.15] * 3, abs=0.02)
    assert not folder.exists()


def test_any_other_data_set_is_left_as_it_is(mosaic):
    with as_data_set(mosaic.parent) as found:
        assert found == (mosaic.parent, None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"east_m": 50.0}, "lies outside field.tif"),
        ({"column": "id"}, "column named class"),
        ({"names": ("soil", None, "maize")}, "feature 2 has no class"),
        ({"names": ("soil", "Soil ", "SOIL")}, "has 1 classes"),
    ],
)
def test_polygons_that_cannot_label_are_refused(mosaic, changes, message):
    with (
        pytest.raises(InputError, match=message),
        as_data_set(mosaic, write_labels(mosaic.with_name("a.gpkg"), **changes)),
    ):
        pass
