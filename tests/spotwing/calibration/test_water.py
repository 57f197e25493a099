import dataclasses

import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.rig.file import read_rig
from spotwing.calibration.rig_edits import edit_rig
from spotwing.sim.runners.session import simulate
from spotwing.sim.scoring.wetting import landed
from tests.spotwing.setup.calling import spotwing
from tests.spotwing.sim.scenes import SMALL_RIG, scene


def target(mask):
    mask[200:230, 120:130] = 2


@pytest.fixture
def rig(tmp_path):
    spotwing("init", "--rig", tmp_path / "rig.toml")
    return tmp_path / "rig.toml"


@pytest.fixture(scope="module")
def water_test(tmp_path_factory):
    """A flight, and how far beyond a target its spray landed with a 50 ms valve and 0.1 s of carry."""
    true_rig = replace(
        SMALL_RIG, valves=replace(SMALL_RIG.valves, delay_ms=50), boom=replace(SMALL_RIG.boom, carry_s=0.1)
    )
    scenario = dataclasses.replace(scene(target, metres=4), true_rig=true_rig)
    outcome = simulate(scenario, out=tmp_path_factory.mktemp("water"))
    pulse = min(outcome.pulses, key=lambda pulse: abs(pulse.open_s - sum(scenario.over_field_s) / 2))
    middle = landed(true_rig.boom.sections[pulse.section], true_rig, scenario.track, (pulse.open_s + pulse.close_s) / 2)
    return outcome.logs[0], (215 - scenario.field.to_pixels(*middle.mean(axis=0))[0]) / 100


def test_the_miss_on_the_ground_gives_the_carry_whatever_the_wind_and_however_often_it_is_entered(rig, water_test):
    flight, beyond_m = water_test
    passes = ("--there", f"5:{beyond_m + 0.4:.3f}", "--back", f"5 : {beyond_m - 0.4:.3f}".replace(".", ","))
    for _ in range(2):
        assert spotwing("calibrate", "water", flight, "--rig", rig, *passes, "--valve-ms", 50).status == 0
        assert read_rig(rig).valves.delay_ms == 50
        assert read_rig(rig).boom.carry_s == pytest.approx(0.1, abs=0.012)


@pytest.mark.parametrize(
    ("there", "cause"), [("5:15", "not a pass"), ("fast", "not a pass"), ("5:-2", "before the valve")]
)
def test_a_pass_that_cannot_be_right_is_refused(rig, water_test, there, cause):
    result = spotwing("calibrate", "water", water_test[0], "--rig", rig, "--there", there, "--back", "5:0")
    assert result.status == 2 and cause in result.err


def test_an_edit_keeps_line_ends_permissions_and_links_and_refuses_a_bad_value(rig, tmp_path):
    rig.write_bytes(before := rig.read_bytes().replace(b"\n", b"\r\n"))
    rig.chmod(0o600)
    (tmp_path / "link.toml").symlink_to(rig)
    with pytest.raises(InputError, match="not changed"):
        edit_rig(tmp_path / "link.toml", {"boom.carry_s": 9.0})
    edit_rig(tmp_path / "link.toml", {"boom.carry_s": 0.11})
    assert rig.read_bytes() == before.replace(b"carry_s = 0.06", b"carry_s = 0.11")
    assert rig.stat().st_mode & 0o777 == 0o600
