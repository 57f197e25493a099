import shutil

import msgspec
import numpy as np
import pytest
import shapely

from edge.ground.grid import cells_of
from edge.log.reader import FlightLog
from spotwing.maps.flights import map_flight
from spotwing.maps.flights.grids import ground_map, paint_bits
from spotwing.maps.flights.losses import faults_in
from spotwing.maps.ground import CellState
from spotwing.sim.runners.session import simulate
from tests.spotwing.maps.flights.logs import copy_of, edit_ticks
from tests.spotwing.maps.simulated import scenario, truth_in_degrees
from tests.spotwing.maps.surveys import read_layer


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    return simulate(scenario(), out=tmp_path_factory.mktemp("wet"))


def at_truth(ground, grid):
    latitudes, longitudes, _ = truth_in_degrees(scenario().field)
    north_m, east_m = ground.local_frame.to_metres(latitudes, longitudes)
    return grid.read(*cells_of(north_m + 1j * east_m, ground.cell_m))


def overlap(first, second):
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def edited(flown, folder, change):
    return map_flight(FlightLog(edit_ticks(copy_of(flown.logs[0], folder), change)))


def test_the_as_applied_map_shows_where_the_simulator_put_each_product(flown):
    ground = ground_map(map_flight(FlightLog(flown.logs[0])))
    wetted = at_truth(ground, ground.wetted)
    for product, doses in enumerate(flown.doses):  # pulses last about 70 ms, and outputs are reported every 20
        assert overlap(wetted >> product & 1 == 1, doses > 0) > 0.75
        assert np.count_nonzero(wetted >> product & 1) == pytest.approx(np.count_nonzero(doses), rel=0.15)


def test_weeds_are_mapped_under_their_own_class(flown):
    ground = ground_map(map_flight(FlightLog(flown.logs[0])))
    weeds, labels = at_truth(ground, ground.weeds), truth_in_degrees(scenario().field)[2]
    assert ground.classes == ("grass", "broadleaf")
    for bit, label in enumerate((2, 3)):
        assert (weeds[labels == label] >> bit & 1).mean() > 0.75  # pose errors are half a cell
        assert (weeds[labels != label] >> bit & 1).mean() < 0.2


def test_commands_that_the_autopilot_never_answered_are_neither_sprayed_nor_dry(flown, tmp_path):
    mapped = edited(flown, tmp_path / "log", lambda tick: msgspec.structs.replace(tick, confirmed=[]))
    totals = ground_map(mapped).totals()
    assert totals.state_m2[CellState.SPRAYED] == 0
    assert totals.state_m2[CellState.UNKNOWN] > totals.state_m2[CellState.MISSED]


def test_a_stuck_valve_is_mapped_though_nothing_commanded_it(flown, tmp_path):
    def stuck(tick):
        return msgspec.structs.replace(tick, confirmed=[(time_s, 1) for time_s, _ in tick.confirmed])

    mapped = edited(flown, tmp_path / "log", stuck)
    totals = ground_map(mapped).totals()
    placed_s = mapped.valves[0].confirmed.count / 1000 - mapped.unplaced_s
    assert totals.wetted_m2 == {"grass": pytest.approx(0.5 * 5.0 * placed_s, rel=0.02), "broadleaf": 0}
    assert "s with no command" in " ".join(faults_in(mapped))
    assert not list(faults_in(map_flight(FlightLog(flown.logs[0]))))


def test_a_dry_run_keeps_its_would_be_spray_apart(flown, tmp_path):
    mapped = map_flight(FlightLog(simulate(scenario(wet=False), out=tmp_path).logs[0]))
    assert ground_map(mapped).totals().state_m2[CellState.SPRAYED] == 0
    assert overlap(at_truth(mapped, paint_bits(mapped.sprayed)) != 0, flown.doses.any(axis=0)) > 0.75


def test_the_command_writes_as_applied_maps_and_a_mission_for_what_was_missed(run_map, flown, tmp_path):
    status, summary, _ = run_map(flown.logs[0], "--position-error-m", 0.05)
    assert status == 0 and "mission.plan" in summary["files"] and "dry-run.shp" not in summary["files"]
    shapes, columns = read_layer(tmp_path / "maps/as-applied.shp")
    latitudes, longitudes, _ = (values[::3, ::3] for values in truth_in_degrees(scenario().field))
    for name, doses in zip(("grass", "broadleaf"), flown.doses, strict=True):
        wetted = shapely.union_all(shapes[[name in (text or "") for text in columns["product"]]])
        assert overlap(shapely.contains_xy(wetted, longitudes, latitudes), doses[::3, ::3] > 0) > 0.7
    assert set(columns["state"]) >= {"clean", "sprayed", "missed"}


def test_a_dry_runs_maps_never_say_sprayed(run_map, tmp_path):
    assert run_map(simulate(scenario(wet=False), out=tmp_path / "log").logs[0])[0] == 0
    applied, dry = (
        set(read_layer(tmp_path / f"maps/{name}.geojson")[1]["state"]) for name in ("as-applied", "dry-run")
    )
    assert "planned" in dry - applied and "sprayed" not in dry | applied


def test_a_flight_takes_no_model_and_one_log_at_a_time(run_map, flown, tmp_path):
    assert "`spotwing replay` tries another model" in run_map(flown.logs[0], "--model", "demo")[2]
    shutil.copytree(flown.logs[0], tmp_path / "flights/flight-0001")
    assert "Name one of them" in run_map(tmp_path / "flights")[2]


def test_a_boundary_from_elsewhere_is_refused(run_map, flown, tmp_path):
    (tmp_path / "field.geojson").write_text(shapely.to_geojson(shapely.box(8.0, 50.0, 8.01, 50.01)))
    status, _, messages = run_map(flown.logs[0], "--boundary", tmp_path / "field.geojson")
    assert status == 2 and "field.geojson: has nothing near the mapped ground" in messages


def test_ground_passed_with_no_look_is_not_seen(flown, tmp_path):
    shutil.copytree(flown.logs[0], tmp_path / "log", ignore=shutil.ignore_patterns("vision-*"))
    mapped = map_flight(FlightLog(tmp_path / "log"))
    totals, passed_m2 = ground_map(mapped).totals(), mapped.area_m2(mapped.passed)
    assert totals.state_m2[CellState.CLEAN] == totals.state_m2[CellState.MISSED] == 0
    assert totals.state_m2[CellState.NOT_SEEN] + totals.state_m2[CellState.SPRAYED] == pytest.approx(passed_m2)
    assert passed_m2 > 2.0 * scenario().field.length_m


def test_a_log_cut_anywhere_maps_what_came_before(flown, tmp_path):
    shutil.copytree(flown.logs[0], folder := tmp_path / "log")
    whole = {path: path.read_bytes() for path in folder.glob("*.log")}
    areas_m2 = []
    for share in (0, *np.sort(np.random.default_rng(0).random(8)), 1):
        for path, data in whole.items():
            path.write_bytes(data[: int(share * len(data))])
        mapped = map_flight(FlightLog(folder))
        areas_m2.append(mapped.area_m2(mapped.passed) if mapped else 0.0)
    assert areas_m2 == sorted(areas_m2) and len(set(areas_m2)) > 5
