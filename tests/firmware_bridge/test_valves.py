import math
import random
import struct
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.errors import LinkError
from firmware_bridge.outputs import Output, ValveSetup, Window
from firmware_bridge.samples import Outputs
from firmware_bridge.valves.lease import seal
from spotwing.sim.autopilot import Wire
from tests.firmware_bridge.bench import PX4, THREE_VALVES, MockBench, held_open, planned

ONE_VALVE = ValveSetup((Output(9),), "repeat-servo")
IO_CHIP = ValveSetup((Output(5),))


def patchy_field(seed, outputs, longest_s=0.5):
    """Return each output's windows between 2 and 8 s."""
    chance, field = random.Random(seed), [[] for _ in range(outputs)]
    for windows in field:
        time_s = 2.0
        while time_s < 6.5:
            open_s = time_s + chance.uniform(0.1, 0.6)
            time_s = open_s + chance.uniform(0.04, longest_s)
            windows.append(Window(open_s, time_s))
    return field


def edge_errors(bench, field):
    bench.fly(8, lambda now_s: [next((each for each in row if each.close_s > now_s), None) for row in field])
    return [
        error
        for index, row in enumerate(field)
        for window, (opened_s, closed_s) in zip(row, bench.spans(index), strict=True)
        for error in (abs(opened_s - window.open_s), abs(closed_s - window.close_s))
    ]


def test_the_seal_matches_the_published_halfsiphash_vectors():
    key, words = struct.unpack("<II", bytes(range(8))), struct.unpack("<4I", bytes(range(16)))
    digests = [struct.pack("<I", seal(words[:count], key)).hex() for count in range(5)]
    assert digests == ["a9359f5b", "2a6e4689", "d0b8848f", "57f0872f", "d9b5ac84"]


@pytest.mark.parametrize("seed", range(3))
def test_link_jitter_moves_no_edge_by_more_than_6_ms(seed):
    assert max(edge_errors(MockBench(seed=seed), patchy_field(seed, 3))) < 0.006


def test_repeats_ride_out_one_lost_packet_in_five():
    bench = MockBench()
    bench.wire.loss = 0.2
    errors = sorted(edge_errors(bench, patchy_field(0, 3)))
    assert errors[len(errors) * 9 // 10] < 0.006


@pytest.mark.parametrize("setup", [ONE_VALVE, PX4], ids=["repeat-servo", "px4"])
def test_untimed_drivers_fire_at_the_nearest_tick(setup):
    errors = edge_errors(MockBench(setup), patchy_field(1, len(setup.outputs), longest_s=0.2))
    assert sum(errors) / len(errors) < 0.01 and max(errors) < 0.03


def test_steady_valves_cost_few_messages():
    bench = MockBench()
    bench.get_ready()
    for plan, most_hz in ((None, 11), (held_open(0, 1), 18)):
        before = bench.driver.messages
        bench.fly(3, plan)
        assert 9 <= (bench.driver.messages - before) / 3 <= most_hz


@pytest.mark.parametrize("setup", [THREE_VALVES, ONE_VALVE, PX4], ids=["lua", "repeat-servo", "px4"])
def test_close_all_closes_at_once_and_nonsense_windows_open_nothing(setup):
    bench, count = MockBench(setup), len(setup.outputs)
    bench.get_ready()
    for window in (Window(math.nan, 99), Window(0, math.nan), Window(99, 0), Window(math.inf, math.inf)):
        bench.fly(0.1, planned(*[window] * count))
    assert bench.spans(0) == []
    bench.fly(0.1, planned(*[Window(-math.inf, math.inf)] * count))
    assert len(bench.mock.open_outputs()) == count
    bench.driver.close_all(bench.now_s)
    bench.idle(0.04)
    assert bench.mock.open_outputs() == set()


def test_a_crashed_script_still_closes_on_time_and_is_named():
    bench = MockBench()
    bench.get_ready()
    bench.fly(0.3, held_open(0))
    crashed_s = bench.now_s
    bench.mock.crash_script()
    bench.fly(1.5, held_open(0))
    ((_, closed_s),) = bench.spans(0)
    assert closed_s - crashed_s < 0.31
    assert "crashed" in bench.reason()


@pytest.mark.parametrize("veto", ["estimator_failsafe", "battery_failsafe", "emergency_stop", "safety_switch"])
def test_the_script_closes_on_each_veto_and_names_it_also_across_the_clock_wrap(veto):
    bench = MockBench()
    bench.mock.jump_clock((2**31 / 1000 - 1.5 - bench.mock.boot_s) / bench.mock._clock_rate)
    bench.fly(3, held_open(0))
    setattr(bench.mock, veto, True)
    bench.fly(0.2, held_open(0))
    ((opened_s, closed_s),) = bench.spans(0)
    assert opened_s < 1 and closed_s == pytest.approx(3.0, abs=0.01)
    assert veto.replace("_", " ") in bench.reason()
    setattr(bench.mock, veto, False)
    bench.fly(0.2, held_open(0))
    assert bench.reason() is None and bench.mock.open_outputs() == {9}


def test_a_script_of_the_first_protocol_is_refused_by_name(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("firmware_bridge.valves.lease.PROTOCOL", 1)
        bench = MockBench()
    bench.start_companion(THREE_VALVES)
    bench.fly(1, held_open(0))
    assert "older Spotwing" in bench.reason() and bench.spans(0) == []


@pytest.mark.parametrize(
    "setup", [THREE_VALVES, IO_CHIP, ONE_VALVE, PX4], ids=["lua", "io-chip", "repeat-servo", "px4"]
)
def test_reports_show_each_edge_in_the_time_that_the_setup_states_and_each_pulse_that_long(setup):
    bench, shortest_s = MockBench(setup), setup.shortest_seen_s(0)
    windows = [Window(2 + 0.413 * n, 2 + 0.413 * n + (0.2 if n % 4 == 0 else shortest_s)) for n in range(14)]
    edge_errors(bench, [windows, *[[]] * (len(setup.outputs) - 1)])
    reports = [(sample.time_s, sample.open[0]) for sample in bench.samples if isinstance(sample, Outputs)]
    within_s = setup.confirm_within_s(0)
    for window in windows:
        assert any(is_open for time_s, is_open in reports if 0 <= time_s - window.open_s <= within_s)
        assert not any(is_open for time_s, is_open in reports if within_s <= time_s - window.close_s <= 0.2)


def test_an_io_chip_hides_some_pulses_of_40_ms():
    bench, windows = MockBench(IO_CHIP), [Window(2 + 0.413 * n, 2.04 + 0.413 * n) for n in range(14)]
    edge_errors(bench, [windows])
    states = [sample.open[0] for sample in bench.samples if isinstance(sample, Outputs)]
    assert 7 < sum(after and not before for before, after in pairwise(states)) < 14


def test_a_stuck_output_is_reported_as_it_is_and_not_as_commanded():
    bench = MockBench()
    bench.mock.stick(9, 1000)
    bench.mock.stick(10, 2000)
    bench.fly(1, held_open(0))
    assert [sample.open for sample in bench.samples if isinstance(sample, Outputs)][-1] == (False, True, False)
    bench.mock.stick(9, None)
    bench.mock.stick(10, None)
    assert bench.mock.open_outputs() == {9}


def test_on_px4_a_long_spray_outlives_the_on_time_but_a_dead_companion_does_not():
    bench = MockBench(replace(PX4, outputs=(Output(5), Output(6), Output(7, open_us=1100, closed_us=1900))))
    bench.get_ready()
    assert (bench.autopilot.status.firmware, bench.autopilot.status.mode) == ("px4", "AUTO")
    bench.fly(2, held_open(0, 2))
    died_s = bench.now_s
    bench.idle(1)
    assert bench.mock.servos.pwm_us[5:8] == [2000, 1000, 1100]  # the outputs themselves have latched
    assert sum(end - start for start, end in bench.spans(0)) > 1.8
    assert bench.spans(0)[-1][1] - died_s < 0.33


def test_on_px4_the_rest_in_a_long_spray_is_not_cut_short_by_an_early_tick():
    bench = MockBench(PX4, wire=Wire(delay_s=0.001, jitter_s=0))
    bench.get_ready()
    for _ in range(500):
        bench.now_s += 0.002
        bench.mock.step(bench.now_s)
        bench.driver.command(held_open(0)(bench.now_s), bench.now_s)
    rests_s = [after[0] - before[1] for before, after in pairwise(bench.spans(0))]
    assert len(rests_s) == 3 and all(0.012 < rest_s < 0.025 for rest_s in rests_s)


@pytest.mark.parametrize("setup", [ONE_VALVE, PX4], ids=["repeat-servo", "px4"])
def test_untimed_drivers_obey_a_stalled_command_late_but_for_one_lease_at_most(setup):
    bench = MockBench(setup)
    bench.get_ready()
    stalled_s = bench.now_s
    bench.wire.stall(2.0)
    bench.fly(0.1, held_open(0, outputs=len(setup.outputs)))
    bench.idle(3.0)
    ((opened_s, closed_s),) = bench.spans(0)
    assert opened_s - stalled_s == pytest.approx(2.0, abs=0.01) and closed_s - opened_s < 0.305


def test_a_repeat_on_a_motor_output_is_never_ready():
    bench = MockBench(ONE_VALVE, parameters={"SERVO9_FUNCTION": 37})
    bench.fly(1)
    assert "refuses" in bench.reason()


EVENTS = {
    "open": lambda bench: bench.fly(0.2, bench.wish(0, 2)),
    "other": lambda bench: bench.fly(0.1, bench.wish(1)),
    "close": lambda bench: bench.fly(0.5),
    "die": lambda bench: bench.idle(0.4),
    "restart": lambda bench: bench.start_companion(THREE_VALVES),
    "cut": lambda bench: bench.wire.cut(0.3),
    "stall": lambda bench: bench.wire.stall(0.7),
    "loss": lambda bench: setattr(bench.wire, "loss", 0.4 - bench.wire.loss),
    "reboot": lambda bench: bench.mock.reboot(0.1, resume=True),
    "forward": lambda bench: bench.mock.jump_clock(0.4),
    "back": lambda bench: bench.mock.jump_clock(-5),
}


class WishfulBench(MockBench):
    def wish(self, *indices):
        def plan(now_s):
            for index in indices:
                self.wishes[index].append(now_s)
            return held_open(*indices)(now_s)

        return plan


@given(events=st.lists(st.sampled_from(["open", "open", *EVENTS]), max_size=14), seed=st.integers(0, 99))
def test_in_any_order_of_faults_a_valve_is_open_only_within_a_lease_of_being_asked_for(events, seed):
    bench = WishfulBench(seed=seed)
    bench.wishes = [[], [], []]
    bench.get_ready()
    for event in events:
        EVENTS[event](bench)
    bench.idle(1.0)
    for index, wishes in enumerate(bench.wishes):
        for opened_s, closed_s in bench.spans(index):
            for step in range(11):
                time_s = opened_s + (closed_s - opened_s) * step / 10
                assert any(0 <= time_s - wish_s <= 0.32 for wish_s in wishes)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"driver": "px4-actuator"}, "PX4 outputs latch"),
        ({"driver": "repeat-servo"}, "at most 1 outputs, not 3"),
        ({"driver": "relay"}, "no valve driver called 'relay'"),
        ({"outputs": (Output(9), Output(9))}, "output 9 is used twice"),
        ({"outputs": tuple(Output(number) for number in range(1, 18))}, "at most 16"),
        ({"modes": ("HOLD",)}, "a copter has no mode called 'HOLD'"),
        ({"lease_s": 30.0}, "lease of 30000 ms"),
        ({"lease_s": math.nan}, "lease of nan"),
        ({"max_on_s": 600.0}, "maximum on-time"),
        ({"system": 255}, "not a vehicle's system id"),
    ],
)
def test_an_unsafe_setup_cannot_be_built(change, cause):
    with pytest.raises(LinkError, match=cause):
        replace(THREE_VALVES, **change)


@pytest.mark.parametrize("fields", [(0,), (265,), (9, 2500), (9, 1000, 1000), (9, 2000, 0)])
def test_outputs_that_the_autopilot_would_misread_are_refused(fields):
    with pytest.raises(LinkError, match=f"output {fields[0]}"):
        Output(*fields)
