import json

import pytest
import shapely

from spotwing.cli.main import main
from spotwing.planning.files import read_mission
from tests.spotwing.planning.fields import in_degrees, in_metres

RIG = """
[field]
crop = "fallow"
boundary = "field.geojson"
{field}
[limits]
fix_type = 6
[boom]
sections = [{{ output = 9, left_m = -1, right_m = 0 }}, {{ output = 10, left_m = 0, right_m = 1 }}]
[[products]]
name = "herbicide"
classes = ["weed"]
outputs = [9, 10]
rate_l_ha = 100
"""


@pytest.fixture
def plan(tmp_path, capsys):
    def run(*options, field=""):
        (tmp_path / "field.geojson").write_text(shapely.to_geojson(in_degrees(shapely.box(0, 0, 100, 50))))
        (tmp_path / "rig.toml").write_text(RIG.format(field=field))
        with pytest.raises(SystemExit) as ended:
            main(["plan", "--rig", str(tmp_path / "rig.toml"), "--out", str(tmp_path / "out"), "--json", *options])
        out, err = capsys.readouterr()
        return ended.value.code, json.loads(out or "null"), err

    return run


def test_the_command_writes_each_sortie_and_never_replaces_an_earlier_plan(plan, tmp_path):
    status, figures, _ = plan("--heading", "0", "--overshoot-m", "10")
    assert status == 0 and list(figures) == ["area_ha", "covered_share", "sorties", "length_m", "minutes", "litres"]
    assert figures["area_ha"] == pytest.approx(0.49, abs=0.005) and figures["litres"] == pytest.approx(49, abs=1)
    assert figures["covered_share"] > 0.99 and figures["length_m"] / 5 / 60 < figures["minutes"]
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert len(files) == 3 * figures["sorties"] + 1 and {"plan.html", "mission-2.plan"} <= files.keys()
    status, _, said = plan()
    assert status == 2 and "earlier plan" in said
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == files


def test_a_rig_with_a_prescription_is_flown_only_over_its_patches(plan, tmp_path):
    patch = shapely.box(40, 20, 46, 24)
    feature = {"type": "Feature", "properties": {"rate": 100}, "geometry": shapely.geometry.mapping(in_degrees(patch))}
    (tmp_path / "spots.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    _, figures, _ = plan(field='prescription = "spots.geojson"')
    assert figures["area_ha"] == pytest.approx(0.0024, rel=0.1) and figures["length_m"] < 250
    items = read_mission(tmp_path / "out/mission.waypoints")
    path = shapely.LineString(
        in_metres([(item.latitude_deg, item.longitude_deg) for item in items if item.command == 16])
    )
    assert path.buffer(1.0).contains(patch)


@pytest.mark.parametrize(
    "option", [("--heading", "nan"), ("--overshoot-m", "-1"), ("--home", "here"), ("--home", "1,2")]
)
def test_a_wrong_option_is_named_and_nothing_is_written(plan, tmp_path, option):
    status, _, said = plan(*option)
    assert status == 2 and option[0] in said and not (tmp_path / "out").exists()
