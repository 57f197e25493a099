import dataclasses
import math

import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.ground.optics import Mount
from edge.rig.schema import Vehicle
from edge.spray.boom import Boom, Valves
from edge.vision.model import Resources
from firmware_bridge.autopilot import Autopilot
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.transport import open_transport
from spotwing.sim.autopilot import pilot
from spotwing.sim.autopilot.sitl import RecordedTrack
from spotwing.sim.faults import FAULTS
from spotwing.sim.layouts import Pictures, as_whole_field
from spotwing.sim.runners.sitl import simulate_linked
from spotwing.sim.runners.sitl_missions import planned_missions, strip_ahead
from spotwing.sim.world.oracle import oracle_note
from spotwing.sim.world.truth import TrueState, to_metres
from tests.firmware_bridge.sitl import running_px4, running_sitl
from tests.spotwing.sim.scenes import CLASSES, GSD_MM, SMALL_RIG, ribbon, scene, spots, stripe

ROVER = replace(SMALL_RIG, vehicle=Vehicle("rover", "fixed", speed_m_s=3.0))
PX4 = replace(
    SMALL_RIG,
    vehicle=Vehicle(speed_m_s=3.0),
    mount=Mount(pitch_deg=17.0),  # as far as SIH's copter leans at that speed
    boom=Boom(tuple(replace(section, output=5 + at) for at, section in enumerate(SMALL_RIG.boom.sections[:4]))),
    products=(replace(SMALL_RIG.products[0], classes=CLASSES[2:], outputs=(5, 6, 7, 8), compatible_with=()),),
    valves=Valves(driver="px4-actuator", max_on_ms=300.0),
)


def small_field(rig):
    """Three strips abreast, 6 m square."""
    pictures = Pictures(ribbon(18, spots), CLASSES, GSD_MM, 200, abreast=3)
    return dataclasses.replace(as_whole_field(pictures, rig, oracle_note(CLASSES, "soybean")), oracle=True)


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


@pytest.fixture(scope="module")
def px4(tmp_path_factory):
    with running_px4(PX4.valve_setup(), tmp_path_factory.mktemp("px4")) as url:
        yield url


def assert_well_sprayed(figures):
    assert figures["weed_hit"] >= 0.97 and figures["area_sprayed"] <= 0.30
    assert figures["placement_p95_m"] <= 0.15


@pytest.mark.sitl
def test_a_copter_flies_a_whole_field_from_its_plan_in_two_sorties(copter):
    """This comes first, since each strip leaves the copter farther from the field."""
    limits, plan = replace(SMALL_RIG.limits, fix_type=6), replace(SMALL_RIG.plan, endurance_min=1.9)
    field, said = small_field(replace(SMALL_RIG, limits=limits, plan=plan)), []
    figures = simulate_linked(field, copter, Resources(), say=said.append).figures
    print(figures)
    assert "sortie 2 of 2" in said[-1]
    assert figures["weed_hit"] >= 0.95 and figures["outside_m2"] == 0


@pytest.mark.sitl
def test_a_whole_copter_mission_hits_the_weeds(copter):
    assert_well_sprayed(simulate_linked(scene(metres=30), copter, Resources()).figures)


@pytest.mark.sitl
@pytest.mark.parametrize("name", ["kill", "freeze", "link-loss", "link-stall", "rtl"])
def test_valves_close_within_350_ms_of_a_fault_and_spraying_resumes_when_it_passes(copter, name):
    outcome = simulate_linked(scene(stripe, metres=40), copter, Resources(), fault=FAULTS[name])
    print(name, outcome.figures["open_after_fault_ms"])
    assert 0 < outcome.figures["open_after_fault_ms"] <= 350
    assert any(pulse.open_s > outcome.fault_s[0] + 1 for pulse in outcome.pulses) == (name != "kill")


@pytest.mark.sitl
def test_px4_flies_a_whole_field_from_its_plan(px4):
    figures = simulate_linked(small_field(PX4), px4, Resources()).figures
    assert figures["weed_hit"] >= 0.8 and figures["outside_m2"] == 0


@pytest.mark.sitl
@pytest.mark.parametrize(("name", "most_ms"), [("kill", 350), ("link-loss", 350), ("rtl", 150)])
def test_on_px4_a_change_of_mode_or_else_the_valve_drivers_timer_ends_the_spray(px4, name, most_ms):
    outcome = simulate_linked(scene(stripe, metres=20, rig=PX4), px4, Resources(), fault=FAULTS[name])
    print(name, outcome.figures["open_after_fault_ms"])
    assert 0 < outcome.figures["open_after_fault_ms"] <= most_ms
    assert any(pulse.open_s > outcome.fault_s[0] + 1 for pulse in outcome.pulses) == (name != "kill")


@pytest.mark.parametrize("rig", [SMALL_RIG, PX4], ids=["ardupilot", "px4"])
def test_missions_start_where_the_vehicle_stands_and_give_px4_no_yaw(rig):
    standing, field = TrueState(-9.0, 7.0, 0, 0, 0, math.pi / 2, 0, 0), small_field(rig)
    strip, along_it = strip_ahead(scene(rig=rig), standing)
    assert (strip.field.heading_rad, strip.field.north_m) == pytest.approx((math.pi / 2, -9.0))
    for mission in (along_it, *planned_missions(field, standing)):
        home = mission.items[0]
        assert to_metres(field.origin, home.latitude_deg, home.longitude_deg) == pytest.approx(-9 + 7j, abs=0.02)
        yaws = [item.parameters[3] for item in mission.items[1:] if item.latitude_deg]
        assert yaws and all(math.isnan(yaw) == (rig is PX4) for yaw in yaws)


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
