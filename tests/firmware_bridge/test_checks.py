from dataclasses import replace

import pytest

from firmware_bridge.checks import check_autopilot, check_expiry, check_heading, check_switch_channel
from firmware_bridge.errors import LinkError
from firmware_bridge.link.mavlink import signing_key
from firmware_bridge.link.mission import MissionItem, upload_mission
from firmware_bridge.outputs import Output, ValveSetup
from firmware_bridge.parameters import param_file
from spotwing.sim.autopilot import Wire, pilot
from tests.firmware_bridge.bench import PX4, THREE_VALVES, MockBench

ONE_VALVE = ValveSetup((Output(9),), "repeat-servo")


def failures(bench):
    return {check.name: f"{check.found} {check.fix}" for check in check_autopilot(bench.conversation()) if check.fix}


@pytest.mark.parametrize("setup", [THREE_VALVES, replace(THREE_VALVES, vehicle="rover"), ONE_VALVE, PX4])
def test_a_well_set_up_vehicle_passes_and_no_valve_opens(setup):
    bench = MockBench(setup, flying=False)
    assert all(check.passed for check in check_autopilot(bench.conversation()))
    assert not any(bench.spans(index) for index in range(len(setup.outputs)))


@pytest.mark.parametrize(
    ("setup", "options", "name", "words"),
    [
        (THREE_VALVES, {"parameters": {"SCR_ENABLE": 0}}, "parameters", "Set SCR_ENABLE to 1"),
        (THREE_VALVES, {"script": False}, "valve driver", "Copy it to APM/scripts"),
        (ONE_VALVE, {"parameters": {"SERVO9_FUNCTION": 37}}, "parameters", "maybe a motor"),
        (ONE_VALVE, {"parameters": {"SERVO9_TRIM": 1500}}, "parameters", "Set SERVO9_TRIM to 1000"),
        (PX4, {"parameters": {"PWM_MAIN_DIS6": 1500}}, "parameters", "PWM_MAIN_DIS6 is 1500"),
        (PX4, {"parameters": {"PWM_MAIN_DIS6": None}}, "parameters", "has no PWM_MAIN_DIS6"),
        (PX4, {"parameters": {"PWM_MAIN_FUNC5": 105}}, "parameters", "maybe a motor"),
        (PX4, {"parameters": {"COM_PREARM_MODE": 0}}, "parameters", "could open on arming"),
        (PX4, {"parameters": {"MAV_1_RATE": 1200}}, "rates", "MAV_n_RATE"),
        (
            replace(PX4, outputs=(Output(9),)),
            {"parameters": {"PWM_MAIN_FUNC9": None}},
            "parameters",
            "AUX 1 is output 17",
        ),
    ],
)
def test_each_mistake_gets_its_fix(setup, options, name, words):
    assert words in failures(MockBench(setup, flying=False, **options))[name]


def test_px4_is_told_how_to_report_its_aux_outputs():
    bench = MockBench(replace(PX4, outputs=(Output(17), Output(18))), flying=False)
    assert failures(bench) == {}
    bench.mock.aux_reported = False
    assert "SERVO_OUTPUT_RAW_1" in failures(bench)["outputs"]


def test_px4_without_a_fix_is_not_blamed_on_the_link():
    bench = MockBench(PX4, flying=False)
    bench.mock.estimator_ok = False
    assert failures(bench) == {}
    assert "no position estimate" in bench.autopilot.status.problem


def test_a_link_lost_during_the_checks_is_not_blamed_on_the_baud_rate():
    bench = MockBench(flying=False)
    bench.autopilot.listeners.append(lambda _, now_s: now_s > 2 and bench.wire.cut())
    found = failures(bench)
    assert list(found) == ["rates"] and "link to the autopilot was lost" in found["rates"]


@pytest.mark.parametrize(
    ("setup", "name", "good", "bad"), [(THREE_VALVES, "WP_YAW_BEHAVIOR", 3, 0), (PX4, "MPC_YAW_MODE", 4, 1)]
)
def test_a_copter_must_face_the_way_it_flies(setup, name, good, bad):
    for changes, passes in (({}, True), ({name: good}, True), ({name: bad}, False), ({name: None}, False)):
        (check,) = check_heading(MockBench(setup, parameters=changes).conversation())
        assert check.passed == passes and name in check.found
    assert check_heading(MockBench(replace(setup, vehicle="rover")).conversation()) == []


@pytest.mark.parametrize(
    ("setup", "channel", "changes", "job"),
    [
        (THREE_VALVES, 8, {}, None),
        (THREE_VALVES, 5, {}, "FLTMODE_CH"),
        (THREE_VALVES, 3, {}, "RCMAP_THROTTLE"),
        (THREE_VALVES, 8, {"RC8_OPTION": 31}, "RC8_OPTION is 31"),
        (THREE_VALVES, 6, {"TUNE": 4}, "TUNE"),
        (replace(THREE_VALVES, vehicle="rover"), 8, {}, "MODE_CH is 8"),
        (replace(THREE_VALVES, vehicle="rover"), 6, {}, None),
        (PX4, 8, {}, None),
        (PX4, 8, {"RC_MAP_KILL_SW": 8}, "RC_MAP_KILL_SW"),
    ],
)
def test_the_spray_switch_needs_a_channel_with_no_other_job(setup, channel, changes, job):
    check = check_switch_channel(MockBench(setup, parameters=changes).conversation(), channel)
    assert check.passed if job is None else not check.passed and job in check.found


def test_an_output_that_something_else_holds_open_fails():
    bench = MockBench(flying=False)
    bench.mock.servos.set(10, 1500, 0.0)
    assert "output 10 is at 1500 us" in failures(bench)["outputs"]


@pytest.mark.parametrize(
    ("baud", "key", "enough"), [(57600, None, False), (115200, None, True), (115200, "a", False), (230400, "a", True)]
)
def test_the_baud_rate_must_carry_the_telemetry(baud, key, enough):
    setup = replace(THREE_VALVES, signing_key=key and signing_key(key))
    found = failures(MockBench(setup, wire=Wire(0, 0.001, 0.0, baud), flying=False))
    assert found == {} if enough else "baud rate" in " ".join(found.values())


def test_a_dead_link_is_the_only_failure_reported():
    bench = MockBench()
    bench.wire.cut()
    assert list(failures(bench)) == ["link"]
    with pytest.raises(LinkError, match="stopped after 0 of 1"):
        upload_mission(bench.conversation(), [MissionItem(16)])


def test_the_dry_lease_catches_a_pulse_that_does_not_end_closed_and_refuses_an_armed_vehicle():
    bench = MockBench(ONE_VALVE, parameters={"SERVO9_TRIM": 1500})
    bench.get_ready()
    assert "armed" in check_expiry(bench.conversation())[0].found
    assert bench.spans(0) == []
    bench.mock.set_armed(False)
    bench.fly(0.2)
    (check,) = check_expiry(bench.conversation())
    assert check.fix.startswith("Do not fly")


@pytest.mark.parametrize(
    ("setup", "changes"),
    [(THREE_VALVES, {"SIM_SPEEDUP": None}), (PX4, {}), (PX4, {"SYS_AUTOSTART": 10040, "PWM_MAIN_MIN1": 1000})],
)
def test_only_a_simulator_is_ever_armed(setup, changes):
    bench = MockBench(setup, flying=False, parameters=changes)
    with pytest.raises(LinkError, match="not a simulator"):
        pilot.start_mission(bench.conversation())
    assert not bench.mock.armed


def test_the_param_file_gives_each_valve_a_script_function_and_a_closed_trim():
    setup = ValveSetup((Output(9), Output(17, open_us=1100, closed_us=1900)))
    assert param_file(setup).splitlines()[1:] == [
        "SCR_ENABLE,1", "SERVO_32_ENABLE,1",
        "SERVO9_FUNCTION,94", "SERVO9_TRIM,1000", "SERVO9_MIN,1000", "SERVO9_MAX,2000",
        "SERVO17_FUNCTION,95", "SERVO17_TRIM,1900", "SERVO17_MIN,1100", "SERVO17_MAX,1900",
    ]  # fmt: skip
