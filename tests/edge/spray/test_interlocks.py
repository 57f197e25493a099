import math

import pytest

from edge.ground.pose import Pose
from edge.spray.interlocks import Conditions, Hold, Limits, Sight, Situation, item_of
from tests.edge.spray.field import GO, Patches, sprayer_for

POSE = Pose(10.0, 0, 0, 4, north_m_s=5)
WEEDS = Patches(grass=[(-9, 9, -9, 9)])
CASES = [
    ({"conditions": Conditions()}, Hold.NO_LINK),
    ({"conditions": GO._replace(armed=False)}, Hold.DISARMED),
    ({"conditions": GO._replace(failsafe=True)}, Hold.FAILSAFE),
    ({"conditions": GO._replace(mode="RTL")}, Hold.MODE),
    ({"conditions": GO._replace(switch_on=False)}, Hold.SWITCH),
    ({"conditions": GO._replace(valves_ready=False)}, Hold.VALVES),
    ({"conditions": GO._replace(good_fix=False)}, Hold.POOR_FIX),
    ({"conditions": GO._replace(tank_empty=True)}, Hold.TANK),
    ({"conditions": GO._replace(logging=False)}, Hold.LOG),
    ({"conditions": GO._replace(treated_known=False)}, Hold.RECORD),
    ({"pose": POSE._replace(yaw_rad=math.pi / 2)}, Hold.HEADING),
    ({"pose": POSE._replace(north_m_s=3.9)}, Hold.DOSE),
    ({"pose": None}, Hold.STALE_POSE),
    ({"pose": POSE._replace(time_s=9.84)}, Hold.STALE_POSE),
    ({"pose": POSE._replace(time_s=11)}, Hold.STALE_POSE),
    *(({"pose": POSE._replace(**{name: math.nan})}, Hold.BAD_POSE) for name in Pose._fields[1:]),
    ({"pose": POSE._replace(above_ground_m=1.9)}, Hold.HEIGHT),
    ({"pose": POSE._replace(above_ground_m=6.1)}, Hold.HEIGHT),
    ({"pose": POSE._replace(roll_rad=0.4, pitch_rad=0.4)}, Hold.TILT),
    ({"pose": POSE._replace(north_m_s=0.4)}, Hold.SPEED),
    ({"pose": POSE._replace(east_m_s=12)}, Hold.SPEED),
    ({"sight": Sight()}, Hold.VISION),
    ({"sight": Sight(9.6, 9.49)}, Hold.VISION),
    ({"sight": Sight(10, 9.49)}, Hold.CAMERA),
    ({"sight": Sight(10, 500)}, Hold.CAMERA),
    ({"sight": Sight(10, 9.9, Hold.FROZEN)}, Hold.FROZEN),
]


def decide(sprayer, now_s, pose=POSE, conditions=GO, sight=Sight(10, 9.9)):  # noqa: B008
    return sprayer.decide(now_s, pose, conditions, WEEDS, sight)


@pytest.mark.parametrize(("change", "hold"), CASES)
def test_each_interlock_alone_closes_valves_that_were_open(change, hold):
    sprayer = sprayer_for()
    assert all(decide(sprayer, 9.96).windows[:4])
    decision = decide(sprayer, 10.0, **change)
    assert decision.hold is hold
    assert not any(decision.windows)


def test_no_window_outlasts_the_lease_or_the_last_frames_welcome():
    assert decide(sprayer_for(), 10.0).windows[0][1] == pytest.approx(10.3)
    assert decide(sprayer_for(), 10.0, sight=Sight(10, 9.6)).windows[0][1] == pytest.approx(10.1)


def test_every_interlock_can_be_explained_before_anything_is_known():
    items = {hold: item_of(hold, Situation(0.0, Limits(), Conditions(), working_m_s=5.0)) for hold in Hold}
    assert items[Hold.HEIGHT][:4] == ("height", False, "unknown", "2 to 6 m")
    assert items[Hold.SWITCH].found == "channel 8 is not heard"
