import pytest

from tests.firmware_bridge.bench import PX4, THREE_VALVES, MockBench

RTK, PLAIN, SHARP, SILENT, NO_FIX = (6, 0.02), (3, 1.5), (3, 0.4), (3, 0.0), (1, 0.0)


@pytest.mark.parametrize(
    ("setup", "parameters", "first", "second", "expected"),
    [
        (THREE_VALVES, {}, SILENT, None, (3, None)),
        (THREE_VALVES, {}, PLAIN, RTK, RTK),
        (THREE_VALVES, {}, RTK, NO_FIX, RTK),
        (THREE_VALVES, {}, SHARP, PLAIN, PLAIN),
        (THREE_VALVES, {}, SHARP, SILENT, (3, None)),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": 0, "GPS_PRIMARY": 1}, RTK, PLAIN, PLAIN),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": 0, "GPS_PRIMARY": 1}, RTK, NO_FIX, (1, None)),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": 2}, RTK, PLAIN, PLAIN),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": 2}, RTK, NO_FIX, RTK),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": 4}, PLAIN, RTK, PLAIN),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": 4}, NO_FIX, RTK, RTK),
        (THREE_VALVES, {"GPS1_TYPE": 18, "GPS2_TYPE": 17}, RTK, PLAIN, PLAIN),  # the rover's RTK is only a heading
        (THREE_VALVES, {"EK3_AFFINITY": 1}, RTK, PLAIN, PLAIN),
        (THREE_VALVES, {"GPS_AUTO_SWITCH": None}, RTK, PLAIN, PLAIN),
        (PX4, {}, RTK, PLAIN, PLAIN),
        (PX4, {"SENS_GPS_MASK": 0}, RTK, PLAIN, RTK),
        (PX4, {"SENS_GPS_MASK": 0}, PLAIN, RTK, PLAIN),
        (PX4, {"SENS_GPS_MASK": 0, "SENS_GPS_PRIME": -1}, PLAIN, RTK, RTK),
        (PX4, {"SENS_GPS_MASK": 0, "SENS_GPS_PRIME": 125}, RTK, PLAIN, PLAIN),
    ],
)
def test_the_fix_is_that_of_the_receiver_in_use_or_the_worse_that_may_be(setup, parameters, first, second, expected):
    bench = MockBench(setup, parameters=parameters)
    bench.mock.gps_fix, bench.mock.gps_accuracy_m = first
    bench.mock.second_gps = second
    bench.fly(0.6)
    gps = bench.autopilot.status.gps
    assert (gps.fix, gps.accuracy_m) == expected and bench.now_s - gps.time_s <= 0.25


def test_a_change_of_the_primary_receiver_is_noticed():
    bench = MockBench(parameters={"GPS_AUTO_SWITCH": 0})
    bench.mock.second_gps = PLAIN
    bench.fly(0.6)
    assert bench.autopilot.status.gps.fix == 6
    bench.conversation().set_parameter("GPS_PRIMARY", 1)
    bench.fly(0.1)
    assert bench.autopilot.status.gps.fix == 3
