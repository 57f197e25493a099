import zipfile

import pytest
import shapely

from edge.errors import InputError
from edge.ground.boundaries import read_boundary, read_features, read_no_spray
from tests.edge.ground.test_boundaries import FIELD, GEOD, HOLED, POND, WELL, geojson, kml, ring


def lines(shape, form="{} {}"):
    return [form.format(y, x) for x, y in shape.exterior.coords]


def saved(path, rows):
    path.write_text("\r\n".join(rows) + "\r\n", encoding="utf-8-sig")
    return path


def same(shapes, *expected):
    return len(shapes) == len(expected) and all(a.equals(b) for a, b in zip(shapes, expected, strict=True))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a.poly", ["#saved by Mission Planner 1.3.80", *lines(FIELD)]),
        ("a.POLY", [*lines(FIELD, "{}\t{}")[:-1], ""]),
        ("a.poly", [line.replace(".", ",") for line in lines(FIELD)]),
        ("a.poly", lines(FIELD, "{},{}")),
        ("a.fen", ["#saved by APM Planner 1.3.80", f"{WELL.y} {WELL.x}", *lines(FIELD)]),
        ("fence.txt", [f"{WELL.y}\t{WELL.x}", *lines(FIELD)]),
    ],
)
def test_a_polygon_or_a_fence_of_mission_planner_is_a_field_without_its_return_point(tmp_path, name, rows):
    fields, zones = read_boundary(saved(tmp_path / name, rows))
    assert same(fields, FIELD) and not zones


def waypoints(*items):
    rows = (f"{at}\t0\t3\t{kind}\t{size}\t0\t0\t0\t{y}\t{x}\t0\t1" for at, (kind, size, x, y) in enumerate(items))
    return ["QGC WPL 110", *rows]


def test_fence_items_in_a_waypoint_file_give_the_field_and_its_exclusions(tmp_path):
    corners = [(kind, 4, *xy) for kind, shape in ((5001, FIELD), (5002, POND)) for xy in shape.exterior.coords[:-1]]
    items = [(16, 0, WELL.x, WELL.y), *corners, (5004, 20, WELL.x, WELL.y)]
    fields, (pond, disc) = read_boundary(saved(tmp_path / "a.waypoints", waypoints(*items)))
    assert same([*fields, pond], FIELD, POND)
    assert abs(GEOD.geometry_area_perimeter(disc)[0]) == pytest.approx(3.1416 * 400, rel=0.01)
    with pytest.raises(InputError, match="item 1 lacks some of its 4 corners"):
        read_boundary(saved(tmp_path / "a.waypoints", waypoints(*items[:3], *items[4:])))
    with pytest.raises(InputError, match="no fence"):
        read_boundary(saved(tmp_path / "a.waypoints", waypoints(items[0])))


@pytest.mark.parametrize("rows", [["-34.6 -58.4", "north 3"], ["-34.6 -58.4 9"] * 4, ["-34.6 -58.4", "-34.7 -58.4"]])
def test_a_polygon_file_that_is_no_outline_is_named(tmp_path, rows):
    with pytest.raises(InputError, match=r"a\.poly: .*(latitude and a longitude|three corners)"):
        read_boundary(saved(tmp_path / "a.poly", rows))


def placemark(shape):
    return f"<Placemark><Polygon><outerBoundaryIs>{ring(shape)}</outerBoundaryIs></Polygon></Placemark>"


def test_of_an_agopengps_field_only_the_boundaries_count_and_the_inner_ones_are_kept_dry(tmp_path, capsys):
    empty = "<Placemark><name>Path 1</name><LineString><coordinates/></LineString></Placemark>"
    folders = {
        "Boundaries": placemark(FIELD) + placemark(POND),
        "Recorded Path": empty,
        "Flags": f"<Placemark><Point><coordinates>{WELL.x},{WELL.y},0</coordinates></Point></Placemark>",
        "Sections": placemark(WELL.buffer(0.001)),
    }
    text = kml("".join(f"<Folder><name>{name}</name>{body}</Folder>" for name, body in folders.items()))
    fields, zones = read_boundary(saved(tmp_path / "Field.kml", [text]))
    assert same(fields + zones, FIELD, POND) and "flags are not used" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"'Path 1'.*it is empty"):
        read_no_spray(saved(tmp_path / "other.kml", [kml(empty)]))


def line(kind, shape):
    points = "".join(f'<PNT A="2" C="{y}" D="{x}"/>' for x, y in shape.exterior.coords)
    return f'<LSG A="{kind}">{points}</LSG>'


@pytest.mark.parametrize("given", ["data.zip", "TASKDATA", "TASKDATA/TASKDATA.XML"])
@pytest.mark.parametrize("apart", [False, True])
def test_task_data_gives_its_field_with_holes_and_obstacles_but_not_its_headland(tmp_path, given, apart):
    shed = WELL.buffer(0.0001)
    polygons = {1: line(1, FIELD) + line(2, POND), 6: line(1, shed), 10: line(1, FIELD.buffer(-0.001))}
    field = '<PFD A="PFD1" C="North">' + "".join(f'<PLN A="{k}">{v}</PLN>' for k, v in polygons.items()) + "</PFD>"
    body = '<XFR A="PFD00001" B="1"/>' if apart else field
    files = {"TASKDATA.XML": f"<ISO11783_TaskData>{body}</ISO11783_TaskData>", "PFD00001.XML": f"<XFC>{field}</XFC>"}
    (tmp_path / "TASKDATA").mkdir()
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name, text in files.items():
            archive.write(saved(tmp_path / "TASKDATA" / name, [text]), f"TASKDATA/{name}")
    fields, zones = read_boundary(tmp_path / given)
    assert same(fields + zones, HOLED, POND, shed)


def test_a_small_loop_is_cut_off_a_label_but_never_off_a_boundary_and_every_bad_feature_is_named(tmp_path):
    def crossed(size):
        corners = [(0, 0), (1, 0), (1, 1 + size), (1 + size, 1), (0, 1)]
        return shapely.Polygon([(10 + x / 1e4, 50 + y / 1e4) for x, y in corners])

    (feature,) = read_features(geojson(tmp_path / "a.geojson", crossed(0.01)), repair=True)
    assert feature.shape.is_valid and feature.shape.area == pytest.approx(1e-8, rel=1e-6)
    with pytest.raises(InputError, match="crosses itself"):
        read_boundary(tmp_path / "a.geojson")
    with pytest.raises(InputError, match=r"feature 1 crosses itself.*1 more: a\.geojson feature 3.*\n.*2 has no shape"):
        read_features(geojson(tmp_path / "a.geojson", crossed(1), None, crossed(2)), repair=True)
