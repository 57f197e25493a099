import dataclasses
import json

import pytest
from msgspec.structs import replace

from edge.ground.optics import Mount
from edge.rig.file import read_rig
from spotwing.calibration.rig_edits import edit_rig
from spotwing.sim.runners.session import simulate
from tests.formats.test_version_1 import STORED
from tests.spotwing.setup.calling import spotwing
from tests.spotwing.sim.scenes import SMALL_RIG, scene

TRUE = replace(SMALL_RIG, mount=Mount("fixed", 3.0, 3.0, -3.0), camera=replace(SMALL_RIG.camera, delay_ms=60.0))


@pytest.fixture
def rig(tmp_path):
    spotwing("init", "--rig", path := tmp_path / "rig.toml")
    edit_rig(path, {f"lens.{key}": getattr(SMALL_RIG.lens, key) for key in ("width_px", "height_px", "focal_px")})
    return path


def test_an_ordinary_flight_with_one_turn_gives_the_mount_and_the_delay(rig, tmp_path):
    simulate(dataclasses.replace(scene(conditions="ideal", true_rig=TRUE), wet=False), out=tmp_path / "flight")
    result = spotwing("calibrate", "mount", tmp_path / "flight", "--rig", rig, "--json")
    written = read_rig(rig)
    assert (written.mount.roll_deg, written.mount.pitch_deg, written.mount.yaw_deg) == pytest.approx(
        (3, 3, -3), abs=0.5
    )
    assert written.camera.delay_ms == pytest.approx(60, abs=10)
    assert json.loads(result.out)["values"]["mount.roll_deg"] == written.mount.roll_deg
    assert "# positive looks left" in rig.read_text()


def test_one_straight_pass_settles_nothing_and_changes_nothing(rig, tmp_path):
    simulate(scene(), out=tmp_path / "flight")
    before, result = rig.read_text(), spotwing("calibrate", "mount", tmp_path / "flight", "--rig", rig)
    assert result.status == 2 and "settles mount.roll_deg only to" in result.err and rig.read_text() == before


def test_a_flight_of_another_camera_is_refused(rig):
    assert "another size of picture" in spotwing("calibrate", "mount", STORED / "flight", "--rig", rig).err
