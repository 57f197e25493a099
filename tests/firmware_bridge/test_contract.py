"""What any ArduPilot must do. Each test runs on the mock and on SITL."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from firmware_bridge import checks
from firmware_bridge.link.mavlink import Codec, dialect, signing_key
from firmware_bridge.link.mission import MissionItem, upload_mission
from firmware_bridge.link.transport import open_transport
from firmware_bridge.outputs import Output, ValveSetup, Window
from firmware_bridge.receivers import CHOICE_PARAMETERS
from firmware_bridge.samples import Attitude, Outputs, Position
from firmware_bridge.script import lease_script
from firmware_bridge.valves import lease
from spotwing.sim.autopilot import MockAutopilot, Wire, pilot
from spotwing.sim.autopilot.commands import SET_SAFETY_SWITCH
from tests.firmware_bridge.bench import THREE_VALVES, TappedBench, held_open, hovering, planned
from tests.firmware_bridge.sitl import HOME, running_sitl

COPTER = replace(THREE_VALVES, modes=("GUIDED",))  # a mode that SITL can be armed in without leaving the ground
ROVER = replace(COPTER, vehicle="rover")
SIGNED = replace(COPTER, signing_key=signing_key("a test"))
ONE_VALVE = ValveSetup((Output(9),), "repeat-servo", modes=("GUIDED",))
SIXTEEN = replace(COPTER, outputs=tuple(Output(number) for number in range(9, 25)))
ACCEPTED, FAILED, UNSUPPORTED = dialect.MAV_RESULT_ACCEPTED, dialect.MAV_RESULT_FAILED, dialect.MAV_RESULT_UNSUPPORTED
SLACK_S = 0.035  # the link's delay, the tap's reports, and SITL's uneven clock
SET, REPEAT = dialect.MAV_CMD_DO_SET_SERVO, dialect.MAV_CMD_DO_REPEAT_SERVO


class Benches:
    """Hands out benches. A SITL is kept until a test wants another setup, since it takes seconds to boot."""

    def __init__(self, kind, folders):
        self._kind, self._folders = kind, folders
        self._key = self._bench = None
        self.stack = ExitStack()

    def __call__(self, setup=COPTER, *, armed=True, script=True):
        if self._kind != "sitl" or self._key != (setup, script):
            self.stack.close()
            self._key = None
            self._bench = self._boot_sitl(setup, script) if self._kind == "sitl" else self._boot_mock(setup, script)
            self._key = (setup, script)
        bench = self._bench
        bench.wire.loss, bench.wire.stalled_until_s = 0.0, 0.0
        bench.wire.cut(0)
        bench.pilot.connect(20)
        if armed:
            self._quickly(bench, pilot.arm)
        else:
            bench.pilot.command(dialect.MAV_CMD_COMPONENT_ARM_DISARM, 0, 21196)
            assert bench.pilot.wait(2, lambda: not bench.output_tap.status.armed)
        bench.pilot.wait(0.5, lambda: not bench.output_tap.open_outputs())  # the last test's lease
        bench.idle(0.1)
        bench.wire.cut(0)
        bench.edges.clear()
        bench.start_companion(setup)
        return bench

    def _boot_mock(self, setup, script):
        wire = Wire(delay_s=0.001, jitter_s=0)
        mock = MockAutopilot(wire, setup, hovering, script=script)
        return TappedBench(setup, wire.companion, mock)

    def _boot_sitl(self, setup, script):
        folder = self._folders.mktemp("sitl")
        parameters = {"DISARM_DELAY": 0} if setup.vehicle == "copter" else {}
        url = self.stack.enter_context(running_sitl(setup, folder, script=script, parameters=parameters))
        transport = open_transport(url)
        self.stack.callback(transport.close)
        if setup.signing_key:
            unsigned = TappedBench(replace(setup, signing_key=None), transport)
            unsigned.pilot.connect(20)
            unsigned.output_tap.tell(unsigned.now_s, "SETUP_SIGNING", setup.signing_key, 1)
        return TappedBench(setup, transport)

    def _quickly(self, bench, action):
        hurry = self._kind == "sitl" and not bench.output_tap.status.estimator_ok
        bench.pilot.set_parameter("SIM_SPEEDUP", 10 if hurry else 1)
        action(bench.pilot)
        bench.pilot.set_parameter("SIM_SPEEDUP", 1)
        bench.idle(1.0 if hurry else 0.0)
        bench.pilot.connect()


@pytest.fixture(scope="module", params=["mock", pytest.param("sitl", marks=pytest.mark.sitl)])
def benches(request, tmp_path_factory):
    source = Benches(request.param, tmp_path_factory)
    with source.stack:
        yield source


def ready(benches, setup=COPTER, **options):
    bench = benches(setup, **options)
    bench.get_ready()
    return bench


def lease_frame(bench, windows_ms, *, age_ms=0, key=None, session=None, codec=None):
    """Make a lease as another program might, with the session that the driver has learnt."""
    stamp_ms = round((bench.now_s + bench.autopilot.clock.offset_s) * 1000) - age_ms
    offer = lease.Lease(session or bench.driver._session, stamp_ms, windows_ms)
    payload = lease.pack_lease(offer, key or lease.seal_key(bench.setup))
    return (codec or Codec(1, 191)).encode("TUNNEL", 1, 1, *lease.tunnel_fields(lease.LEASE_TYPE, payload))


def deliver(bench, *frames):
    bench.idle(0.06)  # so that the driver's own last lease is the older one
    for frame in frames:
        bench.wire.companion.write(frame() if callable(frame) else frame)
    bench.idle(0.5)


def test_telemetry_comes_at_its_rates_on_the_flight_clock(benches):
    bench = ready(benches)
    start_s = bench.now_s
    bench.fly(2)
    for kind in (Attitude, Position, Outputs):
        times = [sample.time_s for sample in bench.samples if isinstance(sample, kind) and sample.time_s > start_s]
        assert len(times) >= 85
        assert bench.now_s - 0.1 < times[-1] <= bench.now_s
    position = next(sample for sample in reversed(bench.samples) if isinstance(sample, Position))
    assert (position.latitude_deg, position.longitude_deg) == pytest.approx(HOME[:2], abs=1e-5)
    status = bench.autopilot.status
    assert (status.firmware, status.vehicle, status.armed, status.mode) == ("ardupilot", "copter", True, "GUIDED")
    assert (status.failsafe, status.estimator_ok, status.problem) == (False, True, None)
    assert status.gps.fix >= 3 and bench.now_s - status.gps.time_s < 0.5
    assert bench.now_s + status.unix_offset_s > 1.7e9


def test_rates_come_back_after_a_ground_station_lowers_them(benches):
    bench = ready(benches)
    bench.wire.companion.write(Codec(255, 190).encode("REQUEST_DATA_STREAM", 1, 1, 0, 4, 1))
    lowest_hz = 50
    for _ in range(8):
        bench.fly(0.5)
        lowest_hz = min(lowest_hz, bench.autopilot.streams.measured_hz.get("ATTITUDE", 50))
    assert lowest_hz < 45 < bench.autopilot.streams.measured_hz["ATTITUDE"]


def test_preflight_passes_and_moves_no_valve(benches):
    bench = benches(armed=False)
    results = checks.check_autopilot(bench.conversation())
    assert [(check.name, check.found) for check in results if not check.passed] == []
    assert [check.name for check in results] == ["link", "parameters", "valve driver", "outputs", "rates", "clock"]
    assert bench.edges == []


def test_a_dry_lease_is_seen_to_expire_on_each_output(benches):
    bench = ready(benches, armed=False)
    assert [check.passed for check in checks.check_expiry(bench.conversation())] == [True] * 3
    for index in range(3):
        ((opened_s, closed_s),) = bench.spans(index)
        assert closed_s - opened_s == pytest.approx(0.285, abs=SLACK_S)


def test_renewed_valves_stay_open_while_another_switches(benches):
    bench = ready(benches)
    for _ in range(4):
        bench.fly(0.2, held_open(0, 1, 2))
        bench.fly(0.2, held_open(0, 2))
    bench.fly(0.2)
    assert [len(bench.spans(index)) for index in range(3)] == [1, 4, 1]
    assert bench.output_tap.open_outputs() == set()


def test_leases_held_up_in_a_stalled_link_open_nothing(benches):
    bench = ready(benches)
    bench.wire.stall(2.0)
    bench.fly(1.5, held_open(0, 1, 2))
    bench.fly(1.5)
    assert bench.edges == []
    bench.get_ready()


def test_a_restarted_companion_is_obeyed_at_once(benches):
    bench = ready(benches)
    bench.fly(0.3, held_open(0))
    bench.start_companion(COPTER)
    bench.get_ready()
    bench.fly(0.2, held_open(1))
    assert bench.output_tap.open_outputs() == {10}


def test_a_newer_lease_cancels_a_scheduled_opening(benches):
    bench = ready(benches)
    deliver(bench, lambda: lease_frame(bench, ((150, 250), None, None), age_ms=5), lambda: lease_frame(bench, ()))
    assert bench.edges == []


def test_only_a_sound_fresh_and_ordered_lease_opens_and_never_for_longer_than_the_lease(benches):
    bench = ready(benches)
    wide = ((0, 60000), None, None)
    deliver(bench, lambda: lease_frame(bench, wide, age_ms=320))
    deliver(bench, lambda: lease_frame(bench, wide, age_ms=-200))
    deliver(bench, lambda: lease_frame(bench, wide, session=2))
    deliver(bench, lambda: lease_frame(bench, wide, key=lease.seal_key(SIGNED)))
    deliver(bench, lambda: lease_frame(bench, ()), lambda: lease_frame(bench, wide, age_ms=20))
    assert bench.edges == []
    deliver(bench, lambda: lease_frame(bench, wide))
    ((opened_s, closed_s),) = bench.spans(0)
    assert closed_s - opened_s == pytest.approx(0.285, abs=SLACK_S)


def test_no_flipped_bit_opens_a_valve(benches):
    bench = ready(benches)
    for bit in range(15 * 8, 35 * 8):
        bench.idle(0.006)
        frame = bytearray(lease_frame(bench, ((200, 200), None, None)))
        if bit // 8 < len(frame):
            frame[bit // 8] ^= 1 << bit % 8
            bench.wire.companion.write(bytes(frame))
    bench.idle(0.4)
    assert bench.edges == []


def test_the_script_closes_the_valves_when_the_mode_is_no_longer_allowed(benches):
    bench = ready(benches)
    bench.fly(0.3, held_open(0, 2))
    changed_s = bench.now_s
    bench.output_tap.command(changed_s, dialect.MAV_CMD_DO_SET_MODE, 1, 5)
    bench.fly(0.6, held_open(0, 2))
    for index in (0, 2):
        ((_, closed_s),) = bench.spans(index)
        assert closed_s - changed_s < 0.05 + SLACK_S
    assert "does not allow this mode" in bench.reason()


@pytest.mark.parametrize(
    ("veto", "on", "off"),
    [
        ("emergency stop", (dialect.MAV_CMD_DO_AUX_FUNCTION, 31, 2), (dialect.MAV_CMD_DO_AUX_FUNCTION, 31, 0)),
        ("safety switch", (SET_SAFETY_SWITCH, 0), (SET_SAFETY_SWITCH, 1)),
    ],
)
def test_a_veto_closes_the_valves_and_is_named(benches, veto, on, off):
    bench = benches(armed=False)
    bench.start_companion(COPTER, ground_test=True)
    bench.get_ready()
    bench.fly(0.3, held_open(0))
    assert bench.output_tap.open_outputs() == {9} and bench.reason() is None
    try:
        bench.output_tap.command(bench.now_s, *on)
        bench.fly(0.3, held_open(0))
        assert bench.output_tap.open_outputs() == set() and veto in bench.reason()
    finally:
        bench.pilot.command(*off)


def test_a_stock_copter_faces_forward_has_channel_8_free_and_tells_of_no_wind(benches):
    bench = ready(benches)
    conversation = bench.conversation()
    with conversation.listening("WIND") as winds:
        conversation.wait(1.5)
    assert winds and bench.autopilot.status.wind is None
    assert [check.passed for check in checks.check_heading(conversation)] == [True]
    assert [checks.check_switch_channel(conversation, channel).passed for channel in (3, 5, 8)] == [False, False, True]
    assert conversation.read_parameters(CHOICE_PARAMETERS["ardupilot"]).keys() == set(CHOICE_PARAMETERS["ardupilot"])


@pytest.mark.parametrize(("armed", "ground_test"), [(False, False), (True, True)])
def test_flight_leases_need_an_armed_vehicle_and_ground_tests_a_disarmed_one(benches, armed, ground_test):
    bench = benches(armed=armed)
    bench.start_companion(COPTER, ground_test)
    bench.get_ready()
    bench.fly(0.4, held_open(0, 1, 2))
    assert bench.edges == [] and ("is armed" if armed else "is disarmed") in bench.reason()


def test_the_script_opens_nothing_once_a_trim_would_leave_it_open(benches):
    bench = ready(benches)
    bench.pilot.set_parameter("SERVO10_TRIM", 1500)
    try:
        bench.fly(0.5)
        bench.fly(0.4, held_open(0))
        assert bench.spans(0) == []
        assert "SERVOn_TRIM" in bench.reason()
        (check,) = checks.check_parameters(bench.conversation())
        assert "SERVO10_TRIM is 1500" in check.found and "Set SERVO10_TRIM to 1000" in check.fix
    finally:
        bench.pilot.set_parameter("SERVO10_TRIM", 1000)


def test_a_script_made_for_another_rig_is_named_and_obeys_nothing(benches):
    bench = benches()
    bench.start_companion(replace(COPTER, outputs=COPTER.outputs[::-1]))
    bench.fly(1.0, held_open(0, 1, 2))
    assert "another rig" in bench.reason()
    assert bench.edges == []


def test_commands_get_the_measured_replies(benches):
    bench = benches(armed=False)
    replies = [
        ((SET, 1, 2000), FAILED),  # a motor
        ((SET, 9, 2000), FAILED),  # a script's output cannot be latched
        ((REPEAT, 9, 2000, 1, 1), FAILED),
        ((SET, 0, 2000), FAILED),
        ((SET, 33, 2000), FAILED),
        ((SET, 17, 2000), FAILED),
        ((SET, 12, 1000), ACCEPTED),
        ((187, 1), UNSUPPORTED),  # PX4's DO_SET_ACTUATOR
        ((dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 30, 2500), dialect.MAV_RESULT_DENIED),
        ((dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 54321, 20000), dialect.MAV_RESULT_DENIED),
        ((lease.PROBE_COMMAND,), None),
    ]
    assert [(call, bench.pilot.command(*call, tries=1)) for call, _ in replies] == replies


def test_a_mission_is_uploaded_through_a_lossy_link(benches):
    bench = ready(benches, armed=False)
    bench.wire.loss = 0.1
    items = [MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, HOME[0] + n * 1e-4, HOME[1], 4) for n in range(12)]
    upload_mission(bench.conversation(), items)
    assert bench.pilot.read_parameters(["MIS_TOTAL"]) == {"MIS_TOTAL": 12}


def test_a_mission_is_uploaded_when_its_confirmation_is_lost(benches, monkeypatch):
    bench, lost = ready(benches, armed=False), []
    put = bench.wire.down.put

    def lose_the_first_confirmation(frame, time_s):
        if not lost and int.from_bytes(frame[7:10], "little") == dialect.MAVLINK_MSG_ID_MISSION_ACK:
            lost.append(frame)
        else:
            put(frame, time_s)

    monkeypatch.setattr(bench.wire.down, "put", lose_the_first_confirmation)
    upload_mission(bench.conversation(), [MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, *HOME[:2], 4)] * 3)
    assert lost and bench.pilot.read_parameters(["MIS_TOTAL"]) == {"MIS_TOTAL": 3}


def test_a_reboot_is_noticed_and_leases_from_before_it_open_nothing(benches):
    bench = ready(benches, armed=False)
    old_session = bench.driver._session
    bench.output_tap.command(bench.now_s, dialect.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, 1)
    bench.fly(20, until=lambda: bench.autopilot.status.reboots)
    bench.fly(20, until=lambda: bench.driver._session != old_session and bench.obeyed())
    bench.fly(2.5)
    assert bench.autopilot.status.reboots == 1
    assert bench.autopilot.streams.measured_hz["ATTITUDE"] > 40
    bench = ready(benches)
    deliver(bench, lambda: lease_frame(bench, ((0, 200), None, None), session=old_session))
    assert bench.edges == []


class BothVehicles:
    def test_edges_land_at_their_planned_times(self, benches):
        bench = ready(benches, self.setup)
        start_s = bench.now_s + 0.2
        windows = [Window(start_s + 0.013 * n, start_s + 0.1 + 0.37 * n) for n in range(3)]
        bench.fly(1.3, planned(*windows))
        for index, window in enumerate(windows):
            assert bench.spans(index) == [pytest.approx([window.open_s, window.close_s], abs=SLACK_S)]

    @pytest.mark.parametrize("fault", ["death", "cut", "stall"])
    def test_valves_close_within_one_lease_of_the_last_renewal(self, benches, fault):
        bench = ready(benches, self.setup)
        bench.fly(0.5, held_open(0, 1, 2))
        fault_s = bench.now_s
        if fault == "death":
            bench.idle(0.8)
        else:
            getattr(bench.wire, fault)(1.0)
            bench.fly(0.8, held_open(0, 1, 2))
        for index in range(3):
            ((_, closed_s),) = bench.spans(index)
            assert 0.2 < closed_s - fault_s < 0.35


class TestCopter(BothVehicles):
    setup = COPTER


class TestRover(BothVehicles):
    setup = ROVER


def test_sixteen_outputs_survive_a_burst_of_leases(benches):
    bench = ready(benches, SIXTEEN)
    bench.wire.stall(0.25)
    for tick in range(12):
        bench.fly(0.02, held_open(*range(tick % 2, 16), outputs=16))
    bench.fly(0.4, held_open(*range(16), outputs=16))
    assert bench.output_tap.open_outputs() == set(range(9, 25))
    bench.fly(0.2)
    assert bench.output_tap.open_outputs() == set()


def test_with_signing_only_the_key_holder_opens_a_valve(benches):
    bench = ready(benches, SIGNED)
    wide = ((0, 200), None, None)
    deliver(bench, lambda: lease_frame(bench, wide))
    deliver(bench, lambda: lease_frame(bench, wide, codec=Codec(1, 190, signing_key("another"))))
    assert bench.edges == []
    bench.get_ready()
    bench.fly(0.2, held_open(0))
    assert bench.output_tap.open_outputs() == {9}


def test_a_valve_closes_on_time_when_the_script_crashes_holding_it(benches):
    faulty = lease_script(COPTER).replace("  receive(now)\n", "  assert(not next(applied))\n  receive(now)\n")
    bench = ready(benches, script=faulty)
    bench.fly(1, held_open(0), until=bench.output_tap.open_outputs)
    bench.fly(1.5, held_open(0))
    ((opened_s, closed_s),) = bench.spans(0)
    assert 0.2 < closed_s - opened_s < 0.35
    assert "crashed" in bench.reason()


def test_an_absent_script_is_named(benches):
    bench = benches(armed=False, script=False)
    bench.fly(1.5)
    assert "not running" in bench.reason()


class TestRepeatServo:
    def test_one_valve_follows_its_window_and_closes_when_the_companion_dies(self, benches):
        bench = ready(benches, ONE_VALVE, armed=False)
        window = Window(bench.now_s + 0.2, bench.now_s + 0.9)
        bench.fly(1.2, planned(window))
        bench.fly(0.5, held_open(0, outputs=1))
        died_s = bench.now_s
        bench.idle(0.6)
        first, (_, closed_s) = bench.spans(0)
        assert first == pytest.approx([window.open_s, window.close_s], abs=SLACK_S)
        assert 0.2 < closed_s - died_s < 0.35

    def test_set_servo_latches_even_disarmed_and_its_number_wraps(self, benches):
        bench = benches(ONE_VALVE, armed=False)
        assert bench.pilot.command(SET, 265, 2000) == ACCEPTED
        bench.idle(1.0)
        assert bench.output_tap.open_outputs() == {9}
        bench.pilot.command(SET, 9, 1000)

    def test_a_repeat_on_another_output_leaves_the_first_open(self, benches):
        bench = benches(ONE_VALVE, armed=False)
        bench.pilot.command(REPEAT, 9, 2000, 1, 0.6)
        bench.pilot.command(REPEAT, 10, 2000, 1, 0.2)
        bench.idle(0.8)
        assert bench.output_tap.open_outputs() == {9}
        bench.pilot.command(SET, 9, 1000)

    def test_a_pulse_lasts_half_its_cycle_which_wraps_at_16_bits(self, benches):
        bench = ready(benches, ONE_VALVE, armed=False)
        for cycle_s in (0.4, 66):
            bench.idle(0.1)
            bench.pilot.command(REPEAT, 9, 2000, 1, cycle_s)
            bench.idle(0.4)
        assert [end - start for start, end in bench.spans(0)] == pytest.approx([0.21, 0.242], abs=0.025)
