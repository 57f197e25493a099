import json

import numpy as np
import pymap3d
import pytest
import shapely
from msgspec.structs import replace
from pymavlink import mavwp

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.ground.zones.permitted import Zones
from edge.rig.schema import Vehicle
from spotwing.maps.ground import CellWindow
from spotwing.maps.prescription import prescribe
from spotwing.planning.files import write_mission
from spotwing.planning.missions import plan_missions
from spotwing.planning.routes import Router
from spotwing.setup.reference import reference_rig
from tests.firmware_bridge.sitl import HOME
from tests.spotwing.maps.flown import fly_in_sitl
from tests.spotwing.maps.grounds import ground_with

RIG, FRAME = reference_rig(), LocalFrame(*HOME[:2])
FIELD = shapely.Polygon([(-5, -5), (95, -5), (95, 60), (45, 60), (45, 25), (-5, 25)])
POND = shapely.Point(55, 12).buffer(3)
PATCHES = [(15, 12), (18, 12.5), (75, 12), (60, 50)]  # east and north


def planned(patches=PATCHES, rig=RIG, fields=(FIELD,), home=HOME[:2]):
    weeds = {(int(4 * north), int(4 * east)): 1 for east, north in patches}
    zones = Zones.around(fields, [POND], 3.0, 1.0)
    orders = prescribe(
        ground_with(CellWindow(-40, -40, 320, 440), weeds, local_frame=FRAME, cell_m=0.25), zones, 0.25, 0.3
    )
    return plan_missions(orders, zones, rig, home)


def line_of(places):
    latitudes, longitudes = np.transpose(places)
    return shapely.LineString(np.column_stack(pymap3d.geodetic2enu(latitudes, longitudes, 0, *HOME[:2], 0)[:2]))


def path_of(mission):
    return line_of([(item.latitude_deg, item.longitude_deg) for item in mission.items[1:] if item.command == 16])


@pytest.mark.parametrize("seed", range(8))
def test_the_boom_goes_over_every_patch_and_the_vehicle_stays_in_the_field(seed):
    spots = np.random.default_rng(seed).uniform((0, 0), (90, 55), (20, 2))
    spots = spots[shapely.contains_xy(FIELD.difference(POND.buffer(3)).buffer(-3), *spots.T)]
    (mission,), cover = planned(spots)
    path = path_of(mission)
    assert cover == 1 and shapely.distance(shapely.points(spots), path).max() < 1.0
    assert FIELD.buffer(-1).contains(path) and path.distance(POND) > 4
    assert path.length == pytest.approx(mission.length_m, rel=1e-3) and path.length < FIELD.area / 2 / 3


def test_a_detour_takes_the_shortest_way_round():
    room = shapely.box(0, 0, 100, 100).difference(shapely.box(40, 20, 60, 90))
    assert Router(room).between(70 + 10j, 70 + 90j) == [90 + 40j, 90 + 60j]
    assert Router(room).between(10 + 10j, 10 + 90j) == []


def test_the_mission_only_steers_and_both_files_agree(tmp_path):
    (mission,), _ = planned()
    write_mission(tmp_path / "mission", mission.items, RIG)
    loader = mavwp.MAVWPLoader()
    loader.load(str(tmp_path / "mission.waypoints"))
    home, *items = loader.wpoints
    assert [item.command for item in items] == [22, 178, *[16] * (len(items) - 3), 20]
    assert {(item.frame, item.z) for item in items[2:-1]} == {(10, 4.0)} and items[1].param2 == 5.0
    plan = json.loads((tmp_path / "mission.plan").read_text())["mission"]
    assert plan["plannedHomePosition"] == [home.x, home.y, 0] == [*HOME[:2], 0]
    for item, entry in zip(items, plan["items"], strict=True):
        values = [item.param1, item.param2, item.param3, item.param4, item.x, item.y, item.z]
        assert (entry["command"], entry["frame"], entry["params"]) == (item.command, item.frame, values)


def test_a_rover_does_not_take_off():
    (mission,), _ = planned(rig=replace(RIG, vehicle=Vehicle("rover", "fixed", 1.0, 2.0)))
    assert {(item.command, item.altitude_m) for item in mission.items} == {(16, 0), (178, 0), (20, 0)}


def test_separate_fields_and_long_missions_get_a_file_each(monkeypatch):
    fields = (shapely.box(-5, -5, 30, 25), shapely.box(40, -5, 95, 60))
    missions, cover = planned(fields=fields, home=None)
    assert (
        cover == 1 and [field.contains(path_of(mission)) for field in fields for mission in missions].count(True) == 2
    )
    monkeypatch.setattr(missions, "MOST_WAYPOINTS", 2)
    missions, _ = planned()
    paths = shapely.union_all([path_of(mission) for mission in missions])
    assert len(missions) > 2 and shapely.distance(shapely.points(PATCHES), paths).max() < 1.0


def test_a_home_with_swapped_coordinates_is_refused():
    with pytest.raises(InputError, match="latitude first"):
        planned(home=(49.1, -35.3))


@pytest.mark.sitl
def test_ardupilot_accepts_the_mission_and_flies_its_boom_over_the_patches(tmp_path):
    (mission,), _ = planned()
    write_mission(tmp_path / "mission", mission.items, RIG)
    heard = fly_in_sitl(tmp_path / "mission.waypoints", tmp_path, rate_hz=5)["GLOBAL_POSITION_INT"]
    track = line_of([(message.lat / 1e7, message.lon / 1e7) for message in heard])
    assert FIELD.contains(track) and track.distance(POND) > 3
    for patch in PATCHES:
        over = [m for m, xy in zip(heard, track.coords, strict=True) if np.hypot(*np.subtract(xy, patch)) < 1.2]
        assert track.distance(shapely.Point(patch)) < 1.0
        assert any(abs(m.relative_alt - 4000) < 400 and 300 < np.hypot(m.vx, m.vy) < 550 for m in over)
