"""What any PX4 must do. Each test runs on the mock and on PX4's own simulator."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from firmware_bridge import checks
from firmware_bridge.link.mavlink import dialect
from firmware_bridge.link.mission import MissionItem, upload_mission
from firmware_bridge.link.transport import open_transport
from firmware_bridge.outputs import Window
from firmware_bridge.samples import Attitude, Outputs, Position
from firmware_bridge.valves.actuator import SET_ACTUATOR
from firmware_bridge.valves.priming import prime
from spotwing.sim.autopilot import MockAutopilot, Wire, pilot
from tests.firmware_bridge.bench import PX4, TappedBench, held_open, hovering, planned
from tests.firmware_bridge.sitl import HOME, running_px4

SETUP = replace(PX4, modes=("LOITER",))  # a mode that it can be armed in without leaving the ground
PULSES = [f"PWM_MAIN_{name}{number}" for name in ("MIN", "MAX", "DIS", "FAIL") for number in range(1, 9)]
SLACK_S = 0.045  # the link's delay, the nearest tick, and the simulator's uneven clock


@pytest.fixture(scope="module", params=["mock", pytest.param("sitl", marks=pytest.mark.sitl)])
def booted(request, tmp_path_factory):
    with ExitStack() as stack:
        if request.param == "sitl":
            running = running_px4(SETUP, tmp_path_factory.mktemp("px4"), parameters={"COM_DISARM_PRFLT": -1})
            bench = TappedBench(SETUP, stack.enter_context(closing(open_transport(stack.enter_context(running)))))
        else:
            wire, as_simulated = Wire(delay_s=0.001, jitter_s=0), dict.fromkeys(PULSES) | {"SYS_AUTOSTART": 10040}
            bench = TappedBench(SETUP, wire.companion, MockAutopilot(wire, SETUP, hovering, parameters=as_simulated))
        bench.pilot.connect(30)
        pilot.wait_for_position(bench.pilot)
        yield bench


@pytest.fixture
def bench(booted):
    """A disarmed vehicle with its valves closed."""
    booted.pilot.set_parameter("COM_PREARM_MODE", 2)
    pilot.disarm(booted.pilot)
    actuate(booted, -1, -1, -1)
    booted.wire.cut(0)
    booted.edges.clear()
    booted.start_companion(SETUP)
    return booted


def actuate(bench, *values):
    assert bench.pilot.command(SET_ACTUATOR, *values) == dialect.MAV_RESULT_ACCEPTED
    bench.idle(0.1)


def arm(bench):
    pilot.arm(bench.pilot)
    bench.wire.cut(0)
    bench.idle(0.1)


def test_the_heartbeat_cannot_be_streamed_and_each_fix_comes_once_with_no_stamp(bench):
    assert bench.pilot.command(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 0, 100_000) == dialect.MAV_RESULT_FAILED
    with bench.pilot.listening("GPS_RAW_INT", "ESTIMATOR_STATUS") as heard:
        bench.pilot.wait(2)
    stamps = [message.time_usec for message in heard if message.msgname == "GPS_RAW_INT"]
    assert 14 <= len(stamps) <= 17 and set(stamps) == {0}
    assert any(message.flags & dialect.EKF_CONST_POS_MODE for message in heard if message.msgname != "GPS_RAW_INT")


def test_a_vehicle_at_rest_has_its_telemetry_a_position_and_a_fresh_fix(bench):
    bench.get_ready()
    start_s = bench.now_s
    bench.fly(2)
    for kind in (Attitude, Position, Outputs):
        assert sum(isinstance(sample, kind) and sample.time_s > start_s for sample in bench.samples) >= 85
    status = bench.autopilot.status
    assert (status.firmware, status.vehicle, status.estimator_ok, status.problem) == ("px4", "copter", True, None)
    assert status.gps.fix >= 3 and bench.now_s - status.gps.time_s < 0.25
    assert bench.now_s + status.unix_offset_s > 1.7e9


def test_preflight_passes_and_moves_no_valve(bench):
    conversation = bench.conversation()
    results = [*checks.check_autopilot(conversation), *checks.check_heading(conversation)]
    results.append(checks.check_switch_channel(conversation, 8))
    assert [(check.name, check.found) for check in results if not check.passed] == []
    assert len(results) == 8 and bench.edges == []


def test_valves_are_tested_and_primed_on_the_ground(bench):
    bench.get_ready()
    assert [check.passed for check in checks.check_expiry(bench.conversation())] == [True] * 3
    assert prime(bench.conversation(), [6], 1.0) == {6: pytest.approx(0.92, abs=0.1)}
    assert bench.output_tap.open_outputs() == set()


def test_a_stored_command_opens_its_output_on_arming_unless_pre_armed_and_nan_keeps_it(bench):
    bench.pilot.set_parameter("COM_PREARM_MODE", 0)
    bench.idle(0.7)
    actuate(bench, 1, -1, -1)
    actuate(bench, math.nan, -1, -1)
    assert bench.output_tap.open_outputs() == set()
    (check,) = checks.check_parameters(bench.pilot)
    assert "COM_PREARM_MODE is 0" in check.found
    arm(bench)
    assert bench.output_tap.open_outputs() == {5}


def test_no_valve_opens_on_arming_even_after_the_companion_died_with_one_open(bench):
    bench.get_ready()
    bench.fly(0.3, held_open(0, 1, 2))
    assert bench.edges == [] and "disarmed" in bench.reason()
    arm(bench)
    bench.get_ready()
    bench.fly(0.15, held_open(0))
    pilot.disarm(bench.pilot)
    arm(bench)
    # Its output stays as it was, so the valve driver's timer, which has run out, is not started again.
    assert [(edge.output, edge.pwm_us) for edge in bench.edges] == [(5, 2000)]


def test_edges_land_at_their_planned_times(bench):
    arm(bench)
    bench.get_ready()
    windows = [Window(bench.now_s + 0.2 + 0.013 * n, bench.now_s + 0.3 + 0.06 * n) for n in range(3)]
    bench.fly(0.8, planned(*windows))
    for index, window in enumerate(windows):
        assert bench.spans(index) == [pytest.approx([window.open_s, window.close_s], abs=SLACK_S)]


@pytest.mark.parametrize("wait_s", [0.02, 0.12, 0.18])
def test_a_change_of_mode_closes_the_valves_within_150_ms(bench, wait_s):
    def while_allowed(now_s):
        return held_open(0)(now_s) if bench.autopilot.status.mode == "LOITER" else [None] * 3

    arm(bench)
    bench.get_ready()
    bench.fly(1 + wait_s, while_allowed)
    changed_s = bench.now_s
    bench.output_tap.command(changed_s, *pilot.mode_command(SETUP, "RTL"))
    bench.fly(1.2, while_allowed)
    assert -0.03 < bench.spans(0)[-1][1] - changed_s < 0.15


def test_a_mission_is_uploaded_without_its_home(bench):
    bench.get_ready()
    items = [MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, HOME[0] + n * 1e-4, HOME[1], 4) for n in range(6)]
    conversation = bench.conversation()
    with conversation.listening("MISSION_REQUEST", "MISSION_REQUEST_INT") as requests:
        upload_mission(conversation, items)
    assert {request.seq for request in requests} == set(range(5))
