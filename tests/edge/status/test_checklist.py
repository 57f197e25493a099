import math

import pytest

from edge.ground.pose import Pose
from edge.spray.interlocks import HOLDS, NO_POSE, Limits, Readings, Sight, Situation, first_hold
from edge.status.checklist import headline, interlock_rows
from firmware_bridge.valves import DISARMED

GOOD = Readings(
    silent_s=0.0,
    heartbeat_age_s=0.1,
    armed=True,
    failsafe=False,
    mode="AUTO",
    switch_us=1900,
    fix_type=6,
    satellites=12,
    fix_age_s=0.1,
    accuracy_m=0.02,
    estimator_ok=True,
    has_time=True,
    rangefinder_heard=True,
)


def sound(now_s=100.0, **changes):
    """A sound rig flying north, but for these readings. Disarmed, it stands too low for its rangefinder."""
    veto = "" if changes.get("armed", True) else DISARMED
    readings = GOOD._replace(valve_problem=veto)._replace(**changes)
    pose = Pose(now_s, 5 * now_s, 0.0, 4.0, north_m_s=5.0) if readings.armed else Pose(now_s, 0.0, 0.0, math.nan)
    if readings.heartbeat_age_s > 2:
        pose = pose._replace(time_s=now_s - 9)
    sight = Sight(now_s, -math.inf if readings.camera_problem else now_s)
    conditions = readings.conditions(Limits())
    pose = pose if conditions.good_fix else NO_POSE
    return Situation(now_s, Limits(), conditions, pose, sight, working_m_s=5.0, dose=1.0, readings=readings)


def shown(situation, wet=True):
    rows = interlock_rows(situation, wet)
    return headline("hold", first_hold(situation), rows, wet, situation.conditions.armed), rows


def test_a_sound_rig_on_the_ground_is_ready_and_every_interlock_has_a_row():
    verdict, rows = shown(sound(armed=False, mode="LOITER", switch_us=1000))
    assert verdict == ("ready", "Ready to spray") and len(rows) == len(HOLDS)
    assert {row.title for row in rows if row.advice} == {"pilot's switch"}


@pytest.mark.parametrize(
    ("changes", "titles"),
    [
        (
            {"fix_age_s": math.inf, "camera_problem": "gone", "valve_problem": "crashed"},
            "valve driver, position, camera",
        ),
        ({"switch_us": 0}, "pilot's switch"),
        ({"rangefinder_heard": False}, "rangefinder"),
        ({"tank_share": 0.0, "log_problem": "full"}, "tank, log"),
        ({"heartbeat_age_s": 9.0, "camera_problem": "gone"}, "link, camera"),
    ],
)
def test_all_faults_are_named_at_once_and_none_that_only_follows_from_another(changes, titles):
    verdict, rows = shown(sound(armed=False, **changes))
    assert verdict == ("fault", f"Not ready: {titles}") and all(row.advice for row in rows if row.verdict == "failed")


def test_in_flight_a_transmitter_that_is_off_is_a_fault_and_a_switch_that_is_off_is_not():
    assert shown(sound(switch_us=0))[0] == ("fault", "Hold: no signal from the transmitter")
    assert shown(sound(switch_us=1000))[0][0] == "waiting"


def test_a_dry_run_does_not_vouch_for_the_valve_driver():
    verdict, rows = shown(sound(armed=False, valve_problem=""), wet=False)
    assert verdict[1] == "Ready for a dry run" and [row.title for row in rows if row.verdict == "unknown"] == [
        "valve driver"
    ]
