import os
import shutil

import pytest
import shapely
from msgspec.structs import replace

from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.session import simulate
from tests.spotwing.maps.flights.logs import copy_of, flip_a_bit, zero
from tests.spotwing.maps.surveys import read_layer
from tests.spotwing.setup.calling import spotwing
from tests.spotwing.sim.scenes import SMALL_RIG, scene

M2_PER_DEG2 = 1e10  # near enough


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    rig = replace(SMALL_RIG, products=tuple(replace(each, compatible_with=()) for each in SMALL_RIG.products))
    return simulate(scene(metres=25, rig=rig), out=tmp_path_factory.mktemp("flight")).logs[0]


@pytest.fixture(scope="module")
def sprayed(flight, tmp_path_factory):
    """What the whole log says was sprayed."""
    spotwing("map", flight, "--out", maps := tmp_path_factory.mktemp("maps"))
    return ground_in(maps / "as-applied.geojson", "sprayed")


def ground_in(path, state):
    shapes, columns = read_layer(path)
    return shapely.union_all(shapes[columns["state"] == state])


def prescribed_again_m2(maps, sprayed):
    return M2_PER_DEG2 * ground_in(maps / "prescription.geojson", "weed").intersection(sprayed).area


def test_one_flipped_bit_costs_one_tick_and_is_named(run_map, flight, sprayed, tmp_path):
    flip_a_bit(copy_of(flight, tmp_path) / "control.log", 0.4)
    status, _, messages = run_map(tmp_path / "copy")
    assert status == 1 and "control.log: is damaged in 1 place" in messages
    assert ground_in(tmp_path / "maps/as-applied.geojson", "sprayed").area == pytest.approx(sprayed.area, rel=0.03)
    for command in ("report", "replay"):
        status, _, messages = spotwing(command, tmp_path / "copy")
        assert status == 1 and "control.log: is damaged in 1 place" in messages


@pytest.mark.parametrize(
    "spoil",
    [
        lambda log: zero(log / "control.log", 0.3, 0.7),
        lambda log: zero(log / "control.log", 0.4, 1.0),
        lambda log: os.truncate(log / "control.log", (log / "control.log").stat().st_size // 2),
        lambda log: (zero(log / "control.log", 0.4, 0.7), zero(log / "vision-001.log", 0.5, 0.6)),
    ],
)
def test_ground_whose_history_is_lost_is_never_prescribed(run_map, flight, sprayed, tmp_path, spoil):
    spoil(copy_of(flight, tmp_path))
    status, summary, messages = run_map(tmp_path / "copy")
    assert status == 1 and "s of the valves' record are lost" in messages
    assert summary["hectares"]["unknown"] > 0.001
    assert prescribed_again_m2(tmp_path / "maps", sprayed) < 0.01


def test_a_power_cut_is_no_damage_but_its_last_second_is_unknown(run_map, flight, sprayed, tmp_path):
    log = copy_of(flight, tmp_path)
    for name, share in (("control.log", 0.5), ("vision-001.log", 0.58)):
        os.truncate(log / name, int(share * (log / name).stat().st_size))
    status, summary, messages = run_map(log)
    assert status == 0 and "stops while the vehicle is armed" in messages and summary["hectares"]["unknown"] > 0
    assert prescribed_again_m2(tmp_path / "maps", sprayed) < 0.01


@pytest.mark.parametrize("name", ["control.log", "vision-001.log"])
def test_a_missing_file_is_named_by_every_command(run_map, flight, tmp_path, name):
    (copy_of(flight, tmp_path) / name).unlink()
    words = "whether and where this flight sprayed is unknown" if name == "control.log" else "frames are lost"
    status, _, messages = run_map(tmp_path / "copy")
    assert status and words in messages
    status, page, messages = spotwing("report", tmp_path / "copy")
    assert status == 1 and words in messages and words in (tmp_path / page.strip()).read_text()
    assert spotwing("replay", tmp_path / "copy").status


def test_a_log_cut_before_its_first_fix_is_not_taken_for_a_flight_that_never_flew(flight, tmp_path):
    os.truncate(copy_of(flight, tmp_path) / "control.log", 300)
    status, _, messages = spotwing("report", tmp_path / "copy")
    assert status == 1 and "whether and where this flight sprayed is unknown" in messages


def test_a_flight_whose_anchor_is_lost_is_not_put_anywhere(run_map, flight, tmp_path):
    path = copy_of(flight, tmp_path) / "control.log"
    flip_a_bit(path, (path.read_bytes().index(b"Anchor") + 12) / path.stat().st_size)
    status, _, messages = run_map(tmp_path / "copy")
    assert status == 2 and "where and when it flew is lost" in messages and not (tmp_path / "maps").exists()


def test_the_logs_of_a_restart_are_mapped_as_one_flight(run_map, tmp_path):
    logs = simulate(scene(metres=30), fault=FAULTS["companion-restart"], out=tmp_path / "sim").logs
    for number, log in enumerate(logs, 7):
        shutil.copytree(log, tmp_path / f"flights/flight-000{number}", ignore=shutil.ignore_patterns("flight-*"))
    summaries = [run_map(tmp_path / f"flights/flight-000{n}", "--out", tmp_path / str(n))[1] for n in (7, 8)]
    assert summaries[0] == summaries[1] and "This covers 2 logs: flight-0007, flight-0008." in summaries[0]["notes"]
