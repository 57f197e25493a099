import json
import sys
import zipfile

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.ground.boundaries import read_boundary, read_no_spray

FIELD = shapely.box(-58.41, -34.61, -58.40, -34.60)
POND = shapely.box(-58.406, -34.606, -58.404, -34.604)
HOLED = shapely.Polygon(FIELD.exterior, [POND.exterior])
DITCH = shapely.LineString([(-58.409, -34.609), (-58.401, -34.602)])
WELL = shapely.Point(-58.402, -34.608)
GEOD = pyproj.Geod(ellps="WGS84")


def geojson(path, *shapes, **members):
    features = [{"type": "Feature", "properties": None, "geometry": s and s.__geo_interface__} for s in shapes]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def ring(shape):
    places = "\n\t".join(f"{x}, {y},0" for x, y in shape.exterior.coords)
    return f"<LinearRing><coordinates>{places}</coordinates></LinearRing>"


def kml(body):
    return f'<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2"><Folder>{body}</Folder></kml>'


def plan(path, polygons=(), circles=(), items=()):
    fence = {
        "polygons": [{"inclusion": inside, "polygon": corners(shape)} for inside, shape in polygons],
        "circles": [{"inclusion": i, "circle": {"center": [p.y, p.x], "radius": r}} for i, p, r in circles],
    }
    path.write_text(json.dumps({"fileType": "Plan", "geoFence": fence, "mission": {"items": list(items)}}))
    return path


def corners(shape):
    return [[y, x] for x, y in shape.exterior.coords[:-1]]


def in_utm(shape):
    transform = pyproj.Transformer.from_crs(4326, 32721, always_xy=True).transform
    return shapely.transform(shape, lambda xy: np.column_stack(transform(*xy.T)))


def write_layer(path, shape):
    pyogrio.raw.write(path, shapely.to_wkb([in_utm(shape)]), [], [], geometry_type="Polygon", crs="EPSG:32721")
    return path


def holed_file(folder, suffix):
    path = folder / f"field{suffix}"
    polygon = f"<outerBoundaryIs>{ring(FIELD)}</outerBoundaryIs><innerBoundaryIs>{ring(POND)}</innerBoundaryIs>"
    text = kml(f"<Placemark><MultiGeometry><Polygon>{polygon}</Polygon></MultiGeometry></Placemark>")
    match suffix.lower():
        case ".geojson":
            geojson(path, HOLED)
        case ".json":
            geojson(path, in_utm(HOLED), crs={"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32721"}})
        case ".kml":
            path.write_text(text, encoding="utf-8-sig")
        case ".kmz":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("doc.kml", text)
        case ".plan":
            plan(path, [(True, FIELD), (False, POND)])
        case ".zip":
            write_layer(folder / "inner.shp", HOLED)
            with zipfile.ZipFile(path, "w") as archive:
                for part in folder.glob("inner.*"):
                    archive.write(part, f"Farm/{part.name.upper()}")
        case _:
            write_layer(path, HOLED)
    return path


@pytest.mark.parametrize("suffix", [".geojson", ".json", ".KML", ".kmz", ".plan", ".shp", ".zip", ".gpkg"])
def test_a_pond_in_a_field_is_a_no_spray_zone_in_every_format(tmp_path, suffix):
    (field,), (zone,) = read_boundary(holed_file(tmp_path, suffix))
    assert shapely.hausdorff_distance(field.exterior, FIELD.exterior) < 1e-8
    assert shapely.hausdorff_distance(zone, POND) < 1e-8


def test_a_no_spray_file_keeps_lines_and_points_and_fills_closed_lines(tmp_path):
    outline = shapely.LineString(POND.exterior.coords)
    path = geojson(tmp_path / "zones.geojson", shapely.GeometryCollection([DITCH, WELL]), outline)
    assert read_no_spray(path) == [DITCH, WELL, POND]


def test_circles_err_towards_less_spray(tmp_path):
    (field,), (zone,) = read_boundary(plan(tmp_path / "a.plan", circles=[(True, WELL, 400), (False, WELL, 20)]))
    for azimuth in np.arange(0, 360, 7.3):
        at = {
            metres: shapely.Point(GEOD.fwd(WELL.x, WELL.y, azimuth, metres)[:2])
            for metres in (19.999, 20.1, 399.8, 400.001)
        }
        assert zone.contains(at[19.999]) and not zone.contains(at[20.1])
        assert field.contains(at[399.8]) and not field.contains(at[400.001])


def test_nested_inclusion_fences_leave_the_ground_inside_both(tmp_path):
    (field,), _ = read_boundary(plan(tmp_path / "a.plan", [(True, FIELD)], [(True, WELL, 5000)]))
    assert field.equals(FIELD)


def test_a_plan_without_an_inclusion_fence_is_bounded_by_its_survey(tmp_path):
    survey = {"type": "ComplexItem", "complexItemType": "survey", "polygon": corners(FIELD)}
    assert read_boundary(plan(tmp_path / "a.plan", [(False, POND)], items=[survey])) == ([FIELD], [POND])


def test_a_field_across_the_date_line_stays_small(tmp_path):
    corners = [(179.999, -16.8), (-179.999, -16.8), (-179.999, -16.801), (179.999, -16.801)]
    (field,), _ = read_boundary(geojson(tmp_path / "a.geojson", shapely.Polygon(corners)))
    assert field.area == pytest.approx(0.002 * 0.001)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (
            [shapely.Polygon([(8, 50), (8.2, 50.2), (8.2, 50), (8, 50.2)])],
            "crosses itself at latitude 50.10+, longitude 8.10",
        ),
        ([shapely.box(-35.1, 149.1, -35.0, 149.2)], "swapped"),
        ([in_utm(FIELD)], "not in degrees"),
        ([shapely.box(0, 0, 80, 60)], "spans 80 degrees"),
        ([FIELD, DITCH], "feature 2 is a point or an open line"),
        ([FIELD, POND], "feature 2 lies on feature 1"),
        ([FIELD, None], "feature 2 has no shape"),
        ([], "holds no shape"),
    ],
)
def test_an_unusable_boundary_is_refused_with_its_cause(tmp_path, shapes, message):
    with pytest.raises(InputError, match=message):
        read_boundary(geojson(tmp_path / "field.geojson", *shapes))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.kml", kml("<NetworkLink><Link><href>more.kml</href></Link></NetworkLink>"), "links to another file"),
        ("a.kml", kml("<Placemark><name>Bees</name><Track/></Placemark>"), "'Bees'.* is a Track"),
        ("a.kml", kml("<Placemark><Point><coordinates>8,5,50,2</coordinates></Point></Placemark>"), "decimal points"),
        ("a.kml", '<!DOCTYPE kml [<!ENTITY a "b">]><kml>&a;</kml>', "not valid KML"),
        ("a.kmz", "text", "not a readable zip"),
        ("a.shp", "<OGRVRTDataSource/>", "not what its ending"),
        ("a.geojson", "[" * 100_000, "nested too deeply"),
        ("a.geojson", '{"type": "Point", "coordinates": [NaN, 1]}', "not a number"),
        ("a.gpx", "", "Use .geojson"),
    ],
    ids=range(9),
)
def test_a_zone_that_cannot_be_read_is_never_left_out(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_no_spray(tmp_path / name)


def test_an_inclusion_fence_is_not_taken_for_a_no_spray_zone(tmp_path):
    with pytest.raises(InputError, match="Make it an exclusion fence"):
        read_no_spray(plan(tmp_path / "a.plan", [(True, POND)]))


def test_a_shapefile_needs_its_coordinate_system_and_the_extra(tmp_path, monkeypatch):
    path = write_layer(tmp_path / "field.shp", FIELD)
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match=r"\.prj"):
        read_boundary(path)
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(InputError, match=r"spotwing\[maps\]"):
        read_boundary(path)


@pytest.mark.parametrize("suffix", [".geojson", ".kml", ".kmz", ".plan"])
@given(share=st.floats(0, 0.999), junk=st.binary(max_size=3))
def test_a_damaged_file_gives_valid_shapes_or_a_message(tmp_path_factory, suffix, share, junk):
    path = holed_file(tmp_path_factory.getbasetemp(), suffix)
    data = path.read_bytes()
    at = int(share * len(data))
    path.write_bytes(data[:at] + junk + data[at + 1 :])
    try:
        fields, zones = read_boundary(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert fields and all(shape.is_valid for shape in fields + zones)
