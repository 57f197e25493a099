"""`doctor`, `valves` and `run --spray`, against the mock on a virtual clock."""

import json
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from edge.flight.perception.timing import Timing
from edge.preflight.perception import judge_speed
from edge.rig.file import read_rig
from firmware_bridge.checks import Check
from spotwing.sim.autopilot import VehicleState
from tests.edge.camera.cameras import wait_for
from tests.edge.status.test_page import fetch, free_port
from tests.firmware_bridge.bench import MockBench
from tests.firmware_bridge.sitl import HOME
from tests.spotwing.setup import calling

RIG = """
model = "demo"
[vehicle]
tank_battery = 2
[field]
crop = "soybean"
boundary = "field.geojson"
[valves]
pump_output = 11
[boom]
sections = [{output = 9, left_m = -0.5, right_m = 0.0}, {output = 10, left_m = 0.0, right_m = 0.5}]
[[products]]
name = "herbicide"
classes = ["grass"]
outputs = [9, 10]
"""


@pytest.fixture
def rig(tmp_path):
    ring = [[HOME[1] + east, HOME[0] + north] for east, north in ((0, 0), (1e-3, 0), (1e-3, 1e-3), (0, 1e-3), (0, 0))]
    (tmp_path / "field.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    (tmp_path / "rig.toml").write_text(RIG)
    return tmp_path / "rig.toml"


@pytest.fixture
def vehicle(rig, monkeypatch):
    """Put a mock at the end of the rig's link. Each sleep of the command is a tick of its clock."""

    def connect(each_tick=lambda bench: None, **options):
        bench = MockBench(read_rig(rig).valve_setup(), flying=False, **options)
        bench.mock.tank_share = 0.5
        clock = SimpleNamespace(sleep=lambda _: (bench.tick(), each_tick(bench)), monotonic=lambda: bench.now_s)
        monkeypatch.setattr("firmware_bridge.link.conversation.time", clock)
        for place in ("edge.preflight.checks", "firmware_bridge.link.transport"):
            monkeypatch.setattr(f"{place}.open_transport", lambda _: bench.wire.companion)
        return bench

    return connect


@pytest.fixture
def fit_computer(monkeypatch):
    """Speed, heat and the kind of disk depend on the machine that runs the tests."""
    monkeypatch.setattr("edge.preflight.checks.throttling", lambda: [])
    monkeypatch.setattr("edge.preflight.checks.reason_log_would_be_lost", lambda _: None)
    sight = [Check("camera", True, "fine"), Check("model", True, "fine")]
    monkeypatch.setattr("edge.preflight.checks._checking_sight", lambda _: nullcontext(sight))


@pytest.fixture
def spotwing(rig):
    return lambda *arguments, **options: calling.spotwing(*arguments, "--rig", rig, **options)


def opened(bench):
    return [bench.spans(index) for index in range(3)]


def failed(out):
    return {check["name"]: check for check in json.loads(out)["checks"] if not check["passed"]}


def test_doctor_passes_a_sound_rig_and_moves_no_valve(vehicle, fit_computer, spotwing):
    bench = vehicle()
    status, out, _ = spotwing("doctor")
    assert status == 0 and all(line.startswith("ok") for line in out.splitlines())
    assert all(name in out for name in ("parameters", "rates", "position", "rangefinder", "switch", "50% full"))
    assert opened(bench) == [[], [], []]


def test_doctor_opens_each_output_for_one_lease_only_when_asked_and_confirmed(vehicle, fit_computer, spotwing):
    bench = vehicle()
    assert spotwing("doctor", "--test-valves", answer="\n")[0] == 2
    assert opened(bench) == [[], [], []]
    status, out, _ = spotwing("doctor", "--test-valves", answer="y\n")
    assert (status, out.count("under one lease")) == (0, 3)
    assert [end - start for ((start, end),) in opened(bench)] == pytest.approx([0.29] * 3, abs=0.02)


def test_doctor_names_what_the_vehicle_still_lacks(vehicle, fit_computer, spotwing):
    bench = vehicle(motion=lambda _: VehicleState(48.0, 11.0, 0.0))
    bench.mock.gps_fix, bench.mock.rc_us, bench.mock.tank_share = 2, [], 0.0
    status, out, _ = spotwing("doctor", "--json")
    assert (status, set(failed(out))) == (1, {"position", "field", "rangefinder", "pilot's switch", "tank"})
    assert all(check["fix"] for check in failed(out).values())


def test_doctor_reports_a_missing_device_camera_and_boundary_together(rig, spotwing, monkeypatch):
    clock = SimpleNamespace(sleep=lambda _: None, monotonic=iter(range(10**6)).__next__)
    monkeypatch.setattr("firmware_bridge.link.conversation.time", clock)
    link = f'[link]\nurl = "serial:{rig.parent}/tty:115200"\n[log]\nfolder = "rig.toml/flights"\n'
    rig.write_text(RIG.replace('boundary = "field.geojson"', "") + link)
    status, out, _ = spotwing("doctor", "--json")
    found = failed(out)
    assert status == 1 and {"rig", "log", "link", "camera"} <= set(found)
    assert "tty: the serial port cannot be used" in found["link"]["found"]
    assert "a look takes" in out


def test_a_model_too_slow_for_the_rigs_speed_fails(rig):
    assert [judge_speed(read_rig(rig), Timing({}, 0.1, highest)).passed for highest in (4.9, 5.0)] == [False, True]


def test_run_refuses_to_spray_with_a_wrong_trim_but_waits_out_a_poor_fix(
    rig, vehicle, fit_computer, spotwing, monkeypatch
):
    flights = []
    monkeypatch.setattr("edge.flight.control.loop.fly", lambda *_, wet, **__: flights.append(wet))
    rig.write_text(RIG + "[status]\nport = 0\n")
    bench = vehicle(parameters={"SERVO10_TRIM": 1500})
    status, _, said = spotwing("run", "--spray")
    assert (status, flights) == (1, []) and "Set SERVO10_TRIM to 1000" in said
    assert not list(rig.parent.glob("flights/*"))
    bench = vehicle()
    bench.mock.gps_fix = 1
    status, _, said = spotwing("run", "--spray")
    assert (status, flights) == (0, [True]) and "warn position" in said


def test_with_a_status_page_run_shows_a_failed_check_and_checks_again(
    rig, vehicle, fit_computer, spotwing, monkeypatch
):
    flights, port, headlines = [], free_port(), []
    rig.write_text(RIG + f"[status]\nport = {port}\n")
    vehicle(parameters={"SERVO10_TRIM": 1500})

    def mend(_):
        assert not headlines, "the mended autopilot failed too"
        headlines.append(wait_for(lambda: b"Not ready: parameters" in fetch(port, "/status.json")[1]))
        vehicle()

    monkeypatch.setattr("edge.flight.control.loop.fly", lambda *_, wet, **__: flights.append(wet))
    monkeypatch.setattr("spotwing.cli.vehicle.run.time", SimpleNamespace(sleep=mend))
    assert (spotwing("run", "--spray").status, flights, headlines) == (0, [True], [True])


def test_a_run_that_cannot_start_leaves_no_flight_behind(rig, spotwing):
    rig.write_text(RIG + "[status]\nport = 0\n")
    status, _, said = spotwing("run")
    assert status == 2 and "camera.source" in said
    assert list((rig.parent / "flights").iterdir()) == []


def test_the_preflight_brings_no_model_library_into_the_control_process():
    code = "import sys, edge.preflight.checks; print({'numba', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("which", "valves"), [("all", [0, 1]), ("10", [1]), ("1", [0])])
def test_valves_opens_the_chosen_ones_and_the_pump_for_the_time_given(vehicle, spotwing, which, valves):
    bench = vehicle()
    status, out, _ = spotwing("valves", "--open", which, "--seconds", "2", answer="yes\n")
    lasted = {index: end - start for index, spans in enumerate(opened(bench)) for start, end in spans}
    assert (status, lasted) == (0, pytest.approx(dict.fromkeys([*valves, 2], 2.0), abs=0.01))
    assert [float(line.split()[1]) for line in out.splitlines()[1:]] == pytest.approx(list(lasted.values()), abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (["--open", "all"], {}, "Not confirmed"),
        (["--open", "12", "--yes"], {}, "no such valve"),
        (["--open", "all", "--yes"], {"script": None}, "script is not running"),
        (["--open", "all", "--yes"], {"parameters": {"SERVO9_TRIM": 1500}}, "SERVO9_TRIM is 1500"),
        (["--open", "all", "--yes"], {"each_tick": lambda bench: bench.mock.set_armed(True)}, "is armed"),
    ],
)
def test_valves_opens_nothing_unless_all_is_right(vehicle, spotwing, arguments, options, cause):
    bench = vehicle(**options)
    status, _, said = spotwing("valves", "--seconds", "1", *arguments)
    assert status == 2 and cause in said
    assert opened(bench) == [[], [], []]


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "301"])
def test_valves_refuses_a_senseless_time(spotwing, seconds):
    status, _, said = spotwing("valves", "--open", "all", "--yes", "--seconds", seconds)
    assert status == 2 and "--seconds" in said


def test_valves_stops_when_the_vehicle_is_armed_meanwhile(vehicle, spotwing):
    bench = vehicle(each_tick=lambda bench: bench.mock.set_armed(bench.now_s > 3))
    status, _, said = spotwing("valves", "--open", "9", "--seconds", "60", "--yes")
    assert status == 2 and "Stopped early. The vehicle is armed" in said
    ((_, closed_s),) = bench.spans(0)
    assert closed_s == pytest.approx(3.0, abs=0.04)
