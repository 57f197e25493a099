from dataclasses import replace

import pytest

from firmware_bridge.checks import check_autopilot, check_expiry
from firmware_bridge.errors import LinkError
from firmware_bridge.link.mavlink import signing_key
from firmware_bridge.link.mission import MissionItem, upload_mission
from firmware_bridge.outputs import Output, ValveSetup
from firmware_bridge.parameters import param_file
from spotwing.sim.autopilot import Wire, pilot
from tests.firmware_bridge.bench import THREE_VALVES, MockBench

PX4 = ValveSetup((Output(5), Output(6)), "px4-actuator", max_on_s=0.3)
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
    ],
)
def test_each_mistake_gets_its_fix(setup, options, name, words):
    assert words in failures(MockBench(setup, flying=False, **options))[name]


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


def test_only_a_simulator_is_ever_armed():
    bench = MockBench(flying=False)
    del bench.mock.parameters["SIM_SPEEDUP"]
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
