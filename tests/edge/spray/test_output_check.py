import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.spray.output_check import OutputCheck

SEEDLINGS = [(0.2 + 0.2 * index, 0.246 + 0.2 * index) for index in range(40)]


def problems(pulses, reported, *, stale_s=0.0, heard=lambda time_s: True, seconds=3.0):
    """Return the problem at each tick. `reported` says whether the output shows as open at a time."""
    check, found = OutputCheck([9], [stale_s]), []
    for now_s in np.arange(0, seconds, 0.02):
        check.hear(now_s, [(now_s - 0.013, int(reported(now_s - 0.013)))] if heard(now_s) else [])
        found.append(check.problem(now_s))
        coming = (pulse for pulse in pulses if pulse[0] - 0.08 <= now_s < pulse[1] and not found[-1])
        check.commanded(now_s, [next(coming, None)])
    return found


def obeying(pulses, late_s=0.0):
    return lambda time_s: any(start <= time_s - late_s < end for start, end in pulses)


@given(st.floats(0, 0.04), st.integers(0, 1000))
def test_an_output_that_obeys_is_never_held_whatever_reports_are_lost(late_s, seed):
    chance = np.random.default_rng(seed)
    assert not any(problems(SEEDLINGS, obeying(SEEDLINGS, late_s), heard=lambda _: chance.random() > 0.3))


def test_short_pulses_that_never_come_hold_the_valves_and_after_three_tries_for_good():
    found = problems(SEEDLINGS, lambda _: False, seconds=12)
    assert 0.02 * found.index("output 9 does not open") < 1.0
    assert not all(found[50:200]) and all(found[300:])


def test_a_long_opening_that_never_comes_is_noticed_before_it_ends():
    assert 0.02 * problems([(0.2, 9.0)], lambda _: False).index("output 9 does not open") < 0.7


def test_pulses_too_short_for_a_slow_read_back_prove_nothing():
    assert not any(problems(SEEDLINGS, lambda _: False, stale_s=0.05))


def test_an_output_that_stays_open_holds_the_valves_until_it_closes():
    found = problems([(0.2, 0.4)], obeying([(0.2, 1.5)]))
    assert set(found[27:120]) == {"output 9 is open unasked"} and not any(found[:20] + found[130:])
