import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from edge.ground.optics import Mount
from edge.log.reader import FlightLog
from edge.spray.interlocks import Hold
from spotwing.replay.replay import replay
from spotwing.sim.runners.session import simulate
from tests.spotwing.sim.scenes import SMALL_RIG, scene


def flown(scenario, folder):
    return simulate(scenario, out=folder).figures, FlightLog(folder)


def test_a_rough_world_is_hit_and_the_corrections_replay_bit_for_bit(tmp_path):
    scenario = scene(conditions="rough")
    figures, log = flown(scenario, tmp_path)
    look = list(log.looks())[-5]
    truth = scenario.track(look.pose.time_s)
    assert figures["weed_hit"] > 0.9
    assert look.pose.above_ground_m == pytest.approx(truth.height_m, abs=0.1)
    assert complex(look.correction.slope_north, look.correction.slope_east) == pytest.approx(truth.slope, abs=0.015)
    result = replay(log)
    assert result.identical == result.ticks


def test_a_rig_that_is_right_on_level_ground_is_left_alone(tmp_path):
    looks = list(flown(scene(conditions="ideal"), tmp_path)[1].looks())
    assert sum(look.estimate is not None for look in looks) > 20 and not any(look.correction for look in looks)


@pytest.mark.parametrize("mount", [Mount(yaw_deg=90.0), Mount(pitch_deg=20.0)])
def test_a_camera_that_points_elsewhere_holds_the_valves(tmp_path, mount):
    figures, log = flown(scene(conditions="ideal", true_rig=replace(SMALL_RIG, mount=mount)), tmp_path)
    assert figures["area_sprayed"] == 0 and list(log.ticks())[-1].hold is Hold.ALIGNMENT


def test_over_plain_ground_the_rigs_own_values_stand_and_the_pilot_is_told(tmp_path):
    scenario = scene(metres=20)
    ribbon = scenario.field.ribbon.copy()
    ribbon[..., :3] = (100 + 20 * np.sin(np.arange(len(ribbon)) * 2 * np.pi / 200))[:, None, None]
    plain = dataclasses.replace(scenario, field=dataclasses.replace(scenario.field, ribbon=ribbon))
    assert flown(plain, tmp_path)[0]["weed_hit"] > 0.95
    assert b"cannot align" in (tmp_path / "flight.tlog").read_bytes()


def test_too_much_wind_holds_the_valves(tmp_path):
    rig = replace(SMALL_RIG, limits=replace(SMALL_RIG.limits, wind_m_s=1.0))
    figures, log = flown(scene(conditions="rough", rig=rig), tmp_path)
    assert figures["area_sprayed"] == 0 and list(log.ticks())[-1].hold is Hold.WIND
