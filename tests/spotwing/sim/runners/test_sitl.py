import math

import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.rig.schema import Vehicle
from edge.vision.model import Resources
from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.transport import open_transport
from spotwing.sim.autopilot import pilot
from spotwing.sim.autopilot.sitl import RecordedTrack
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.sitl import simulate_linked
from spotwing.sim.world.truth import TrueState
from tests.firmware_bridge.sitl import running_sitl
from tests.spotwing.sim.scenes import SMALL_RIG, scene, stripe

ROVER = replace(SMALL_RIG, vehicle=Vehicle("rover", "fixed", speed_m_s=3.0))


def hurry_to_a_position(rig, url):
    conversation = Conversation(Autopilot(open_transport(url), rig.valve_setup()))
    pilot.wait_for_position(conversation)
    conversation.set_parameter("SIM_SPEEDUP", 1)
    conversation.autopilot.close()


@pytest.fixture(scope="module")
def copter(tmp_path_factory):
    with running_sitl(SMALL_RIG.valve_setup(), tmp_path_factory.mktemp("sitl"), speedup=10) as url:
        hurry_to_a_position(SMALL_RIG, url)
        yield url


def assert_well_sprayed(figures):
    assert figures["weed_hit"] >= 0.97 and figures["area_sprayed"] <= 0.30
    assert figures["placement_p95_m"] <= 0.15


@pytest.mark.sitl
def test_a_whole_copter_mission_hits_the_weeds(copter):
    assert_well_sprayed(simulate_linked(scene(metres=30), copter, Resources()).figures)


@pytest.mark.sitl
@pytest.mark.parametrize("name", ["kill", "freeze", "link-loss", "link-stall", "rtl"])
def test_valves_close_within_350_ms_of_a_fault_and_spraying_resumes_when_it_passes(copter, name):
    outcome = simulate_linked(scene(stripe, metres=40), copter, Resources(), fault=FAULTS[name])
    assert 0 < outcome.figures["open_after_fault_ms"] <= 350
    assert any(pulse.open_s > outcome.fault_s[0] + 1 for pulse in outcome.pulses) == (name != "kill")


@pytest.mark.sitl
def test_a_whole_rover_mission_hits_the_weeds(tmp_path):
    with running_sitl(ROVER.valve_setup(), tmp_path, speedup=10) as url:
        hurry_to_a_position(ROVER, url)
        assert_well_sprayed(simulate_linked(scene(metres=30, rig=ROVER), url, Resources()).figures)


def test_a_fault_that_needs_the_mock_is_refused_before_any_link_is_opened():
    with pytest.raises(InputError, match="only be done to the mock"):
        simulate_linked(scene(), "no link", Resources(), fault=FAULTS["clock-jump"])


def test_a_recorded_track_turns_the_short_way_round_and_carries_on_past_its_end():
    track = RecordedTrack()
    track.add(1.0, TrueState(0, 0, 4, 0, 0, 3.0, 2, 0))
    track.add(2.0, TrueState(2, 0, 5, 0, 0, -3.0, 2, 0))
    assert track(1.5)[:6] == pytest.approx((1, 0, 4.5, 0, 0, math.pi))
    assert track(2.25)[:3] == pytest.approx((2.5, 0, 5))
