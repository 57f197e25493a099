import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from edge.errors import InputError
from edge.rig.schema import Vehicle
from spotwing.planning.routes import Router
from tests.spotwing.planning.fields import (
    FIELD,
    POND,
    in_degrees,
    in_metres,
    legs,
    path_of,
    place,
    planned,
    rig_with,
    swept,
    waypoints,
)

BOX = shapely.box(-5, -5, 115, 45)


def sprayable(field=FIELD, zones=(POND,), margin_m=0.33):
    return field.buffer(-margin_m).difference(shapely.union_all(zones).buffer(3 + margin_m))


def share_swept(plan, ground):
    return swept(plan).intersection(ground).area / ground.area


def usual_heading_deg(plan):
    steps = np.array([end - start for start, end in legs(plan)])
    headings = np.degrees(np.arctan2(*steps.T)).round().astype(int) % 180
    return np.bincount(headings, np.hypot(*steps.T)).argmax()


def drawn(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(50, 130, 9) * np.exp(1j * (np.arange(9) + random.uniform(0, 0.8, 9)) * 2 * np.pi / 9)
    ditch = shapely.LineString(random.uniform(-90, 90, (3, 2)))
    ponds = shapely.buffer(shapely.points(random.uniform(-80, 80, (3, 2))), random.uniform(0.5, 10, 3))
    return shapely.Polygon(np.column_stack([corners.real, corners.imag])), (*ponds, *[ditch] * (seed % 2))


@pytest.mark.parametrize("seed", range(6))
def test_any_field_is_covered_at_speed_from_inside_its_boundary_and_outside_its_zones(seed):
    field, zones = drawn(seed)
    fix_type, margin_m = (3, 2.75) if seed % 3 == 2 else (6, 0.33)
    plan = planned(rig_with(fix_type), [field], zones, home=None)
    ground = sprayable(field, zones, margin_m)
    assert plan.area_ha == pytest.approx(ground.area / 10_000, rel=0.005)
    assert 0.96 < plan.covered_share <= share_swept(plan, ground) + 0.001 < plan.covered_share + 0.02
    for sortie in plan.sorties:
        path = path_of(sortie)
        assert field.buffer(-margin_m).contains(path) and shapely.distance(zones, path).min() > 3.3
        assert sortie.seconds <= 15 * 60


def test_passes_follow_the_longest_side_or_the_rows():
    turned = shapely.affinity.rotate(BOX, -20, origin=(0, 0))
    assert usual_heading_deg(planned(fields=[turned], zones=())) == 110
    assert usual_heading_deg(planned(rig_with(heading_deg=215), [turned], ())) == 35


@pytest.mark.parametrize(("fix_type", "spacing_m"), [(6, 1.99), (3, 1.5)])
def test_passes_overlap_by_a_section_only_without_rtk(fix_type, spacing_m):
    plan = planned(rig_with(fix_type, endurance_min=60), [BOX], ())
    lanes_m = np.unique([start[1].round(3) for start, end in legs(plan) if abs(end - start)[0] > 100])
    assert np.median(np.diff(lanes_m)) == pytest.approx(spacing_m, abs=0.003)


def test_an_overshoot_reaches_the_corners_and_is_never_exceeded():
    inside, over = (planned(rig_with(overshoot_m=overshoot_m), [BOX], ()) for overshoot_m in (0, 9))
    assert inside.covered_share < 0.985 and over.covered_share > 0.99 and over.minutes < inside.minutes
    assert swept(over).contains(shapely.Point(-4, -4)) and not swept(inside).contains(shapely.Point(-4, -4))
    assert all(BOX.buffer(9).contains(path_of(sortie)) for sortie in over.sorties)


def test_only_the_wanted_part_is_covered_and_with_a_full_run_up():
    wanted = shapely.box(30, 10, 51, 27)
    plan = planned(fields=[BOX], zones=(), wanted=in_degrees(wanted))
    assert (
        swept(plan, dry_m=11.3).intersection(wanted).area > 0.99 * wanted.area and len(plan.sorties[0].trip.passes) == 9
    )


@pytest.mark.parametrize("width_m", [25.2, 26.0, 26.9])
def test_no_pass_repeats_another_along_the_far_side(width_m):
    plan = planned(rig_with(endurance_min=60), [shapely.box(-5, -5, 95, width_m - 5)], ())
    long_passes = [each for each in plan.sorties[0].trip.passes if each.length_m > 60]
    assert len(long_passes) == np.ceil((width_m - 2 * 0.38) / 1.99)


def test_sorties_fit_the_tank_even_if_one_pass_does_not():
    rig = rig_with(products={"flow_l_min": 1.5, "tank_l": 2.0})  # 100 l/ha, so 2 l are 100 m of a pass
    plan = planned(rig, [shapely.box(-5, -5, 295, 15)], ())
    assert plan.litres == pytest.approx(100 * plan.area_ha * plan.covered_share, rel=0.01)
    assert max(sortie.litres[0] for sortie in plan.sorties) <= 2 and len(plan.sorties) < plan.litres / 1.4
    sparse = planned(replace(rig, plan=replace(rig.plan, sprayed_share=0.25)), [shapely.box(-5, -5, 295, 15)], ())
    assert sparse.litres == pytest.approx(plan.litres / 4, rel=0.01) and len(sparse.sorties) < len(plan.sorties) / 3


def test_sorties_fit_the_battery_and_cover_as_much_as_one_flight():
    short, long = (planned(rig_with(endurance_min=minutes)) for minutes in (4, 600))
    assert len(long.sorties) == 1 and share_swept(short, sprayable()) >= share_swept(long, sprayable()) - 0.002
    for sortie in short.sorties:
        lengths_m = np.hypot(*np.diff(waypoints(sortie), axis=0).T)
        assert (lengths_m / 5 + 3).sum() + 40 < sortie.seconds <= 240


def test_a_long_mission_is_split_to_fit_the_autopilot():
    plan = planned(rig_with(endurance_min=1000, heading_deg=0), [shapely.box(-5, -5, 800, 25)], ())
    assert len(plan.sorties) == 2 and max(len(sortie.items) for sortie in plan.sorties) < 600


def test_each_sortie_keeps_to_one_field():
    fields = (shapely.box(-5, -5, 60, 25), shapely.box(80, -5, 110, 70))
    plan = planned(fields=fields, zones=(), home=None)
    assert [[field.contains(path_of(sortie)) for sortie in plan.sorties].count(True) for field in fields] == [1, 1]


def test_the_way_from_home_goes_round_a_zone_and_lies_inside_the_fence():
    barn = shapely.box(-30, 10, -20, 30)
    plan = planned(fields=[BOX], zones=[barn], home=place(-50, 20))
    for sortie in plan.sorties:
        track = shapely.LineString([(-50, 20), *waypoints(sortie), (-50, 20)])
        fence = in_metres([(item.latitude_deg, item.longitude_deg) for item in sortie.fence if item.command == 5001])
        assert track.distance(barn) > 3 and shapely.Polygon(fence).buffer(-2).contains(track)
    assert any("outside the boundary" in note for note in plan.notes)


def test_a_rover_does_not_take_off_and_skips_passes_that_it_cannot_turn_to():
    rig = replace(rig_with(turn_radius_m=2.0), vehicle=Vehicle("rover", "fixed", 1.0, 2.0))
    (sortie,) = planned(rig, [BOX], ()).sorties
    assert {(item.command, item.altitude_m) for item in sortie.items} == {(16, 0), (178, 0), (20, 0)}
    assert np.percentile(np.hypot(*np.diff(waypoints(sortie), axis=0).T), 10) > 3.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"home": (49.1, -35.3)}, "latitude first"),
        ({"fields": [shapely.box(0, 0, 200, 1.5)]}, "too narrow or too short"),
        ({"fields": [shapely.box(0, 0, 8, 8)]}, "too narrow or too short"),
        ({"fields": []}, "field.boundary: missing"),
        ({"fields": [shapely.box(0, 0, 5000, 5000)]}, "at most 2000 ha"),
        ({"rig": rig_with(endurance_min=1)}, "plan.endurance_min: 1 minutes are too few"),
        ({"rig": rig_with(endurance_min=5), "home": place(-900, 0)}, r"too few for a pass 9\d\d m from home"),
        ({"rig": rig_with(products={"flow_l_min": 10, "tank_l": 0.1})}, r"products\[0\].tank_l"),
        ({"rig": rig_with(overlap_m=1.5)}, "plan.overlap_m"),
    ],
)
def test_what_cannot_be_planned_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        planned(**arguments)


def test_a_detour_takes_the_short_way_round():
    room = shapely.box(0, 0, 100, 100).difference(shapely.box(40, 20, 60, 90))
    assert Router(room).between(70 + 10j, 70 + 90j) == [90 + 40j, 90 + 60j]
    assert Router(room).between(10 + 10j, 10 + 90j) == []


def test_a_detour_may_start_on_a_wall_and_follow_it():
    room = shapely.Polygon([(120, -350), (0, -270), (-360, -450), (-290, 270), (570, 450)])
    assert Router(room).between(-420 - 1e-9 - 300j, -350 + 120j) == [-270 + 0j]
