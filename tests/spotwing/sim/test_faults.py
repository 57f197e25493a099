import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.log.reader import FlightLog
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.session import simulate
from spotwing.sim.runners.virtual import VirtualFlight
from spotwing.sim.scoring.wetting import pulses_of
from spotwing.sim.world.oracle import Oracle
from spotwing.sim.world.world import World
from tests.spotwing.sim.scenes import CLASSES, SMALL_RIG, scene, stripe

SLOW = replace(SMALL_RIG, vehicle=replace(SMALL_RIG.vehicle, speed_m_s=2.0))  # so that seen ground outlasts a fault
HARMLESS = ("packet-loss", "clock-jump")
VIRTUAL = [name for name, fault in FAULTS.items() if not fault.real_processes]


@pytest.mark.parametrize("name", VIRTUAL)
def test_valves_close_in_time_and_the_flight_resumes_by_itself(name):
    scenario = scene(stripe, 12, SLOW)
    outcome = simulate(scenario, fault=FAULTS[name])
    if name not in HARMLESS:
        assert outcome.figures["open_after_fault_ms"] <= (550 if name.startswith(("camera", "vision")) else 350)
    assert outcome.pulses[-1].close_s > scenario.over_field_s[1] - 0.2
    assert outcome.figures["dosed_twice"] == 0
    assert {pulse.section for pulse in outcome.pulses} == {2}


@pytest.mark.parametrize("name", ["camera-freeze", "link-stall", "clock-jump", "autopilot-reboot", "vision-hang"])
def test_nothing_is_sprayed_from_stale_findings(name):
    def one_patch_every_other_metre(mask):
        for top in range(0, len(mask), 200):
            mask[top : top + 60, 120:130] = 2

    scenario = scene(one_patch_every_other_metre, 24)
    wet_rows = simulate(scenario, fault=FAULTS[name]).doses.any(axis=(0, 2)).nonzero()[0]
    assert wet_rows.size > 200
    assert ((wet_rows + 30) % 200 < 120).all()


@pytest.mark.parametrize("name", ["kill", "freeze"])
def test_valves_close_within_one_lease_when_the_real_process_is_stopped(name):
    # On a busy machine the fault comes later, and a hold may close the valve sooner; neither can fail this.
    assert simulate(scene(stripe, 8, SLOW), fault=FAULTS[name]).figures["open_after_fault_ms"] <= 350


UPSETS = {
    **{name: FAULTS[name].switch for name in ("freeze", "vision-hang", "camera-loss", "gps-loss", "rtl", "disk-full")},
    "disarm": lambda world, _, on: world.autopilot.set_armed(not on),
    "failsafe": lambda world, _, on: setattr(world.autopilot, "failsafe", on),
    "switch": lambda world, _, on: setattr(world.autopilot, "rc_us", [1000 if on else 2000] * 18),
    "estimator": lambda world, _, on: setattr(world.autopilot, "estimator_ok", not on),
    "cut": lambda world, _, on: world.wire.cut(9 if on else 0),
    "stall": lambda world, _, on: world.wire.stall(9 if on else 0),
    "loss": FAULTS["packet-loss"].switch,
}
LONGEST_S = {"vision-hang": 0.55, "camera-loss": 0.55, "loss": 99.0}
upsets = st.lists(st.tuples(st.sampled_from(list(UPSETS)), st.floats(0.5, 3), st.floats(0.02, 1.5)), max_size=5,
                  unique_by=lambda upset: upset[0])  # fmt: skip


@settings(max_examples=30)
@given(upsets, st.integers(0, 99))
def test_no_valve_is_open_without_a_live_lease_and_every_interlock_met(tmp_path_factory, upsets, seed):
    folder = tmp_path_factory.mktemp("flights")
    world = World(scene(stripe, 6, replace(SLOW, log=replace(SLOW.log, folder=str(folder))), seed))
    flight = VirtualFlight(world, Oracle(CLASSES))
    events = sorted((at_s + lasts_s * (not on), name, on) for name, at_s, lasts_s in upsets for on in (True, False))
    now_s = 0.0
    flight.start(now_s)
    while now_s < 4.6:
        world.autopilot.step(now_s)
        while events and events[0][0] <= now_s:
            _, name, on = events.pop(0)
            UPSETS[name](world, flight, on)
        flight.step(now_s)
        now_s = min(flight.next_event_s(now_s), events[0][0] if events else 99)
    flight.close(now_s)

    leases = [(tick, window) for tick in FlightLog(world.logs[0]).ticks() for window in tick.windows if window]
    assert all(tick.hold is None and window[1] <= tick.time_s + 0.3 + 1e-9 for tick, window in leases)
    for pulse in pulses_of(world.autopilot.edges, SLOW, now_s):
        opened_s, closed_s = pulse.open_s - 0.03, pulse.close_s - 0.03
        for moment_s in (opened_s, (opened_s + closed_s) / 2, closed_s):
            assert any(open_s - 0.015 <= moment_s <= close_s + 0.015 for _, (open_s, close_s) in leases)
        for name, at_s, lasts_s in upsets:
            barred_from_s = at_s + LONGEST_S.get(name, 0.35) + 0.3 * any(upset[0] == "loss" for upset in upsets)
            assert max(opened_s, barred_from_s) >= min(closed_s, at_s + lasts_s), name
