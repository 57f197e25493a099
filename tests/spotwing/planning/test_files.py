import json
import math

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from pymavlink import mavwp

from firmware_bridge.link.mission import upload_mission
from spotwing.planning.files import read_mission, write_missions
from tests.firmware_bridge.sitl import HOME
from tests.spotwing.maps import flown
from tests.spotwing.planning.fields import FIELD, POND, in_metres, path_of, planned, rig_with

RIG = rig_with(endurance_min=600)
SHED = shapely.box(30, 20, 60, 24)


def test_the_mission_only_steers_and_both_files_agree(tmp_path):
    plan = planned(RIG)
    write_missions(tmp_path, plan, RIG)
    loader = mavwp.MAVWPLoader()
    loader.load(str(tmp_path / "mission.waypoints"))
    home, *items = loader.wpoints
    assert [item.command for item in items] == [22, 178, *[16] * (len(items) - 3), 20]
    assert {(item.frame, item.z) for item in items[2:-1]} == {(10, 4.0)} and items[1].param2 == 5.0
    mission = json.loads((tmp_path / "mission.plan").read_text())["mission"]
    assert mission["plannedHomePosition"] == [home.x, home.y, 0] == [*HOME[:2], 0]
    for item, entry in zip(items, mission["items"], strict=True):
        values = [item.param1, item.param2, item.param3, item.param4, item.x, item.y, item.z]
        assert (entry["command"], entry["frame"], entry["params"]) == (item.command, item.frame, values)
    assert read_mission(tmp_path / "mission.waypoints") == plan.sorties[0].items


def test_px4_is_given_no_yaw_and_no_terrain_frame(tmp_path):
    rig = replace(RIG, valves=replace(RIG.valves, driver="px4-actuator"))
    write_missions(tmp_path, planned(rig), rig)
    mission = json.loads((tmp_path / "mission.plan").read_text(), parse_constant=pytest.fail)["mission"]
    flown = [item for item in mission["items"] if item["command"] in (16, 22)]
    assert mission["firmwareType"] == 12 and {(item["frame"], item["params"][3]) for item in flown} == {(3, None)}
    assert {item["params"][1] for item in flown[1:]} == {0.3}
    assert math.isnan(read_mission(tmp_path / "mission.waypoints")[5].parameters[3])


def test_the_fence_holds_the_field_and_bars_the_zones_but_not_the_track(tmp_path):
    plan = planned(RIG, zones=[POND, SHED])
    write_missions(tmp_path, plan, RIG)
    fence, path = json.loads((tmp_path / "mission.plan").read_text())["geoFence"], path_of(plan.sorties[0])
    (field, shed), (pond,) = fence["polygons"], fence["circles"]
    assert [shape["inclusion"] for shape in (field, shed, pond)] == [True, False, False]
    outline, shed = (shapely.Polygon(in_metres(shape["polygon"])) for shape in (field, shed))
    pond = shapely.Point(in_metres([pond["circle"]["center"]])[0]).buffer(pond["circle"]["radius"])
    assert outline.contains(FIELD.buffer(2)) and FIELD.buffer(8).contains(outline)
    assert shed.contains(SHED) and pond.contains(POND) and min(path.distance(shed), path.distance(pond)) > 1
    assert read_mission(tmp_path / "mission-fence.txt") == plan.sorties[0].fence


def test_a_fence_never_has_more_points_than_the_autopilot_stores():
    sheds = [
        shapely.box(east, north, east + 12, north + 1) for east in range(-120, 120, 40) for north in range(-90, 99, 30)
    ]
    plan = planned(RIG, [shapely.Point(0, 0).buffer(170, quad_segs=100)], sheds, home=None)
    assert 50 < max(len(sortie.fence) for sortie in plan.sorties) <= 70
    assert any("only for the nearest zones" in note for note in plan.notes)


@pytest.mark.sitl
def test_arducopter_is_at_speed_and_faces_forward_over_all_that_the_plan_counts_as_covered(tmp_path, monkeypatch):
    field, pond = shapely.box(-5, -5, 55, 20), shapely.Point(22, 19).buffer(1)
    plan = planned(RIG, [field], [pond])
    write_missions(tmp_path, plan, RIG)

    def upload_with_fence(talk, items):
        tell = talk.autopilot.tell
        with monkeypatch.context() as patch:  # a last field of 1 makes it a fence
            patch.setattr(
                talk.autopilot,
                "tell",
                lambda now_s, name, *fields: tell(now_s, name, *fields, *[1] * name.startswith("MISSION_")),
            )
            upload_mission(talk, read_mission(tmp_path / "mission-fence.txt"))
        talk.command(207, 1)  # DO_FENCE_ENABLE; a breach would end the mission early
        upload_mission(talk, items)

    monkeypatch.setattr(flown, "upload_mission", upload_with_fence)
    heard = flown.fly_in_sitl(tmp_path / "mission.waypoints", tmp_path, rate_hz=10)["GLOBAL_POSITION_INT"]
    xy = in_metres([(message.lat / 1e7, message.lon / 1e7) for message in heard])
    assert field.contains(shapely.LineString(xy)) and shapely.LineString(xy).distance(pond) > 3
    velocities = np.array([complex(message.vx, message.vy) / 100 for message in heard])
    crabs_deg = np.angle(velocities / np.exp(1j * np.radians([message.hdg / 100 for message in heard])), deg=True)
    fit = (np.abs(velocities) > 5 / 1.25) & (np.abs(crabs_deg) < 35)
    steps = shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1)[fit[:-1] & fit[1:]])
    sprayed = shapely.union_all(shapely.buffer(steps, 0.01)).buffer(0.05)
    for each in plan.sorties[0].trip.passes:
        ends = [plan.job.frame.to_degrees(end.real, end.imag) for end in (each.first, each.last)]
        assert shapely.distance(shapely.points(in_metres(ends)), sprayed).max() < 0.6
    flown_s = (heard[-1].time_boot_ms - heard[0].time_boot_ms) / 1000
    assert 0.85 * plan.sorties[0].seconds < flown_s < 1.02 * plan.sorties[0].seconds
