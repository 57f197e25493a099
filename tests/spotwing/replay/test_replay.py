import os
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.log.reader import FlightLog
from edge.rig.schema import Log
from spotwing.replay.replay import replay
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.session import simulate
from tests.spotwing.maps.flights.logs import copy_of, edit_ticks
from tests.spotwing.setup.calling import spotwing
from tests.spotwing.sim.scenes import SMALL_RIG, scene, stripe


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    rig = replace(SMALL_RIG, log=Log(frames_mb=10))
    return FlightLog(simulate(scene(stripe, 6, rig), out=tmp_path_factory.mktemp("flight")).logs[0])


@pytest.mark.parametrize("fault", [None, "gps-loss", "link-stall", "companion-restart", "disk-full"])
def test_a_replay_is_the_flight_bit_for_bit(fault, tmp_path):
    for folder in simulate(scene(metres=20), fault=fault and FAULTS[fault], out=tmp_path).logs:
        result = replay(FlightLog(folder))
        assert result.identical == result.ticks == sum(1 for _ in FlightLog(folder).ticks())
        assert sum(change.flown_m2 for change in result.products.values()) > 0


def test_a_lower_speed_limit_removes_all_spray_and_names_the_hold(flight):
    result = replay(flight, replace(SMALL_RIG, limits=replace(SMALL_RIG.limits, fastest_m_s=4.0)))
    grass = result.products["grass"]
    assert grass.replayed_m2 == 0
    assert grass.removed_m2 == pytest.approx(0.5 * result.compared_m, rel=0.15)
    assert result.holds_s["speed"] > 2


def test_wider_margins_only_add_spray(flight):
    grass = replay(flight, replace(SMALL_RIG, aim=replace(SMALL_RIG.aim, across_m=0.3))).products["grass"]
    assert grass.added_m2 == pytest.approx(2 * grass.flown_m2, rel=0.1)
    assert grass.removed_m2 < 0.1


def test_a_replay_ends_where_visions_log_was_cut(flight, tmp_path):
    cut = shutil.copytree(flight.folder, tmp_path / "cut")
    os.truncate(cut / "vision-001.log", (cut / "vision-001.log").stat().st_size // 2)
    result = replay(FlightLog(cut))
    assert 0 < result.identical == result.ticks < replay(flight).ticks


def test_another_model_needs_saved_frames(flight, tmp_path):
    bare = shutil.copytree(flight.folder, tmp_path / "bare", ignore=shutil.ignore_patterns("*.jpg"))
    with pytest.raises(InputError, match="no saved frames"):
        replay(FlightLog(bare), model="demo")


def test_an_earlier_releases_log_is_said_to_be_one_and_what_differs_is_shown():
    _, table, messages = spotwing("replay", Path(__file__).parents[2] / "formats/version-1/flight")
    assert "another release" in messages and "log format 1" in messages and table.startswith("131 ticks")
    assert "is lost" not in messages and "flown  replayed  added  removed" in table


def test_a_log_that_decided_otherwise_fails_and_shows_from_when(flight, tmp_path):
    def closed(tick):
        return replace(tick, windows=[None] * 8) if tick.time_s >= 2 else tick

    status, table, messages = spotwing("replay", edit_ticks(copy_of(flight.folder, tmp_path), closed))
    assert status == 1 and "the replay differs" in messages and "The first difference is 2.0" in table
