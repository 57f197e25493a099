import statistics

from firmware_bridge.link.mavlink import Codec
from firmware_bridge.outputs import Output, ValveSetup
from spotwing.sim.autopilot import MockAutopilot, Wire
from tests.firmware_bridge.bench import THREE_VALVES, MockBench, held_open, hovering


def heard(wire):
    return {message.msgname for message in Codec(0, 0).decode(wire.companion.read())}


def test_nothing_is_streamed_until_asked_nor_after_a_reboot():
    wire = Wire()
    mock = MockAutopilot(wire, THREE_VALVES, hovering)
    mock.step(3)
    assert heard(wire) == {"HEARTBEAT", "TIMESYNC"}
    wire.companion.write(Codec(1, 191).encode("COMMAND_LONG", 1, 1, 511, 0, 30, 20000, 0, 0, 0, 0, 0))
    mock.step(4)
    assert "ATTITUDE" in heard(wire)
    mock.reboot(1.0)
    wire.cut(0)
    mock.step(8)
    assert heard(wire) == {"HEARTBEAT", "TIMESYNC"}


def test_edges_do_not_depend_on_how_coarsely_the_mock_is_stepped():
    def edges(steps):
        bench = MockBench()
        bench.fly(1, held_open(0, 2))
        for step in range(1, steps + 1):
            bench.mock.step(bench.now_s + step / steps)
        return bench.edges

    assert len(edges(1)) == 7 and edges(1) == edges(997)


def test_an_endless_repeat_goes_on_and_another_target_is_ignored():
    wire, codec = Wire(), Codec(1, 191)
    mock = MockAutopilot(wire, ValveSetup((Output(9),), "repeat-servo"), hovering)
    wire.companion.write(codec.encode("COMMAND_LONG", 1, 1, 184, 0, 9, 2000, -1, 0.2, 0, 0, 0))
    wire.companion.write(codec.encode("COMMAND_LONG", 2, 1, 183, 0, 9, 1000, 0, 0, 0, 0, 0))
    mock.step(3)
    assert len(mock.edges) > 20 and mock.edges[-1].time_s > 2.85


def test_the_wire_delays_by_10_ms_give_or_take_5_and_keeps_the_order():
    lane, delays_s = Wire(1).up, []
    for second in range(500):
        lane.put(b"a", second)
        delays_s.append(lane.next_arrival_s - second)
        lane.put(b"b", second + 0.001)
        assert lane.take(second + 0.5) == b"ab"
    assert abs(statistics.mean(delays_s) - 0.010) < 0.001
    assert abs(statistics.stdev(delays_s) - 0.005) < 0.001
