import dataclasses
import json
import math
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.ground.optics import Mount
from edge.ground.pose import Pose, PoseHistory
from edge.ground.projection import View
from edge.rig.file import read_rig
from spotwing.calibration.mount import fit_mount
from spotwing.calibration.rig_edits import edit_rig
from spotwing.calibration.sightings import MarkerSighting
from spotwing.sim.runners.session import simulate
from tests.spotwing.calibration.marker_flight import MARKERS_M, SPEEDS_M_S, fly_over_markers, shuttle
from tests.spotwing.setup.calling import spotwing
from tests.spotwing.sim.scenes import SMALL_RIG, scene

HIDDEN = Mount(roll_deg=-3.0, pitch_deg=3.0, yaw_deg=3.0)


def hiding(rig, mount=HIDDEN, delay_ms=80.0):
    return replace(rig, mount=mount, camera=replace(rig.camera, delay_ms=delay_ms))


def test_a_simulated_flight_recovers_a_hidden_mount_and_delay_and_the_spray_lands_again(tmp_path):
    path = tmp_path / "rig.toml"
    spotwing("init", "--rig", path, "--speed", 4)
    edit_rig(path, {"lens.width_px": 960, "lens.height_px": 720, "lens.focal_px": 400.0})
    believed = read_rig(path)
    flight = fly_over_markers(believed, hiding(believed), tmp_path, SPEEDS_M_S, marker_px=60)
    result = spotwing("calibrate", "mount", flight, "--rig", path, "--json")
    rig = read_rig(path)
    assert (rig.mount.roll_deg, rig.mount.pitch_deg, rig.mount.yaw_deg) == pytest.approx((-3, 3, 3), abs=0.3)
    assert rig.camera.delay_ms == pytest.approx(80, abs=10)
    assert json.loads(result.out)["scatter_m"] < 0.06 < 0.2 < json.loads(result.out)["scatter_before_m"]
    before, after = (
        simulate(dataclasses.replace(scene(rig=flown, metres=8), true_rig=hiding(believed))).figures
        for flown in (believed, rig)
    )
    assert before["weed_hit"] < 0.7 and after["weed_hit"] > 0.95


def exact_flight(true_rig, speeds_m_s, wander_m=0.0):
    """Return sightings that no picture had to be drawn for, and poses whose fix wanders between passes."""
    track, end_s = shuttle(speeds_m_s, 0.4, 4.0)
    told, true = PoseHistory(math.inf), PoseHistory(math.inf)
    drift = np.cumsum(np.random.default_rng(0).normal(0, wander_m * math.sqrt(0.02 / 5), (int(end_s / 0.02), 2)), 0)
    for step, (north_m, east_m) in enumerate(drift):
        true.add(pose := Pose(0.02 * step, *track(0.02 * step)))
        told.add(pose._replace(north_m=pose.north_m + north_m, east_m=pose.east_m + east_m))
    sightings, half_s = [], true_rig.lens.readout_ms / 2000
    for time_s in np.arange(1, end_s - 1, 0.4):
        view = View(
            true_rig.lens, true_rig.mount, true.at(time_s), (true.at(time_s - half_s), true.at(time_s + half_s))
        )
        for number, place in enumerate(MARKERS_M):
            corners = np.column_stack(view.to_pixels(complex(*place) + 0.1 * 1j ** np.arange(4)))
            if (corners > 0).all() and (corners < (960, 720)).all():
                sightings.append(MarkerSighting(number, corners, time_s + true_rig.camera.delay_ms / 1000, 0))
    return sightings, told


@pytest.mark.parametrize(
    ("mount", "readout_ms"),
    [(Mount("gimbal", 2, 8, -4), 0.0), (Mount("fixed", 1, 10, 175), 30.0)],
    ids=["gimbal", "rolling"],
)
def test_a_gimbal_and_a_rolling_shutter_are_recovered_despite_a_false_sighting(mount, readout_ms):
    true_rig = hiding(replace(SMALL_RIG, lens=replace(SMALL_RIG.lens, readout_ms=readout_ms)), mount, 250.0)
    sightings, poses = exact_flight(true_rig, SPEEDS_M_S)
    sightings[9] = sightings[9]._replace(corners=sightings[9].corners + 300)
    guess = Mount(mount.kind, yaw_deg=180 * round(mount.yaw_deg / 180))
    believed = replace(SMALL_RIG, mount=guess, lens=replace(SMALL_RIG.lens, readout_ms=readout_ms / 2))
    expected = [mount.roll_deg, mount.pitch_deg, mount.yaw_deg, 250.0] + [readout_ms] * (readout_ms > 0)
    values = list(fit_mount(believed, sightings, poses, "flight").values.values())
    assert values[:3] == pytest.approx(expected[:3], abs=0.1)
    assert values[3:] == pytest.approx(expected[3:], abs=1.0)


@pytest.mark.parametrize(
    ("speeds_m_s", "wander_m", "cause"), [((6,), 0.0, "seen \\d+ times"), (SPEEDS_M_S, 1.0, "Fly more passes")]
)
def test_a_flight_that_cannot_settle_the_values_is_refused(speeds_m_s, wander_m, cause):
    with pytest.raises(InputError, match=cause):
        fit_mount(SMALL_RIG, *exact_flight(hiding(SMALL_RIG), speeds_m_s, wander_m), "flight")


def test_a_flight_with_no_frames_says_how_to_save_them(tmp_path):
    spotwing("init", "--rig", tmp_path / "rig.toml")
    flight = simulate(scene(metres=2), out=tmp_path / "flight").logs[0]
    shutil.rmtree(flight / "frames", ignore_errors=True)
    assert "Set log.frames_mb" in spotwing("calibrate", "mount", flight, "--rig", tmp_path / "rig.toml").err
