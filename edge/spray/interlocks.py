"""Every reason to keep all valves closed, with its test, limit and advice. Each test is written so that NaN holds."""

import cmath
import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Annotated, NamedTuple

from msgspec import Meta
from msgspec.structs import asdict

from edge.ground.alignment.correction import Alignment
from edge.ground.alignment.wind import Wind
from edge.ground.fix import margin_m
from edge.ground.pose import Pose
from edge.settings import Height, Name, Share, Speed, Table

SILENT_SHARE, LONGEST_SILENCE_S = 0.7, 0.25  # of the pose's age, so that a lost link is named before what follows
HEARTBEAT_AGE_S = 1.5
FIX_AGE_S = 0.3  # a 5 Hz receiver may be late, but not miss a fix
SWITCH_ON_US = 1700
EMPTY_BELOW = 0.02
MOST_DOSE, LEAST_DOSE = 1.3, 0.7  # over the dose at the working speed
DOSE_LIMIT = MOST_DOSE - 0.05  # the speed is not known exactly
MOST_CRAB_DEG = 35.0
NO_POSE = Pose(-math.inf, *[math.nan] * 9)


class Limits(Table, frozen=True):
    modes: Annotated[tuple[Name, ...], Meta(min_length=1)] = ("AUTO",)
    rc_channel: Annotated[int, Meta(ge=0, le=18)] = 8  # must be high to spray; 0 for a vehicle with no pilot's switch
    lowest_m: Height = 2.0
    highest_m: Height = 6.0
    slowest_m_s: Speed = 0.5
    fastest_m_s: Speed = 12.0
    tilt_deg: Annotated[float, Meta(gt=0, le=45)] = 30.0
    fix_type: Annotated[int, Meta(ge=3, le=6)] = 3  # as in GPS_RAW_INT: 3 is 3D, 5 RTK float, 6 RTK fixed
    position_error_m: Annotated[float, Meta(gt=0, le=10)] = 1.0  # as the receiver reports it
    wind_m_s: Speed = 4.5  # as many labels ask: 10 miles an hour
    sprayed_share: Share = 0.9  # of the last 20 m; more suggests the wrong model
    pose_age_ms: Annotated[float, Meta(ge=50, le=500)] = 150.0
    vision_age_ms: Annotated[float, Meta(ge=50, le=5000)] = 500.0


class Conditions(NamedTuple):
    """What the log keeps of the readings at one tick. The defaults hold."""

    linked: bool = False
    armed: bool = False
    failsafe: bool = True
    mode: str = ""
    switch_on: bool = False
    valves_ready: bool = False
    good_fix: bool = False
    tank_empty: bool = False
    logging: bool = False
    margin_m: float = 0.0  # kept dry inside the boundary and around zones
    treated_known: bool = True  # version 1 had no such field, and read its record at once
    wind_m_s: float = 0.0  # the mean
    drift_errors_m: tuple[float, float] = (0.0, 0.0)  # standard deviations, along and across the track


class Readings(NamedTuple):
    """What the autopilot and this computer report. A problem is a sentence, and is empty if there is none."""

    silent_s: float = math.inf
    heartbeat_age_s: float = math.inf
    other_vehicle: str = ""
    link_problem: str = ""
    armed: bool = False
    failsafe: bool = True
    mode: str = ""
    switch_us: int = 0  # 0 if it is not heard
    fix_type: int = 0
    satellites: int = 0
    fix_age_s: float = math.inf
    accuracy_m: float | None = None
    estimator_ok: bool = False
    has_time: bool = False
    tank_share: float | None = None  # None without a gauge; NaN if it is silent
    valve_problem: str = ""
    log_problem: str = ""
    camera_problem: str = ""
    treated_problem: str = ""
    rangefinder_heard: bool = False  # on the ground, many report but have no reading
    wind: Wind = Wind()
    drift_s: float = 0.0

    def conditions(self, limits: Limits) -> Conditions:
        drift_errors_m = (self.drift_s * self.wind.along_m_s, self.drift_s * self.wind.across_m_s)
        return Conditions(
            linked=self.silent_s <= min(SILENT_SHARE * limits.pose_age_ms / 1000, LONGEST_SILENCE_S)
            and self.heartbeat_age_s <= HEARTBEAT_AGE_S
            and not self.other_vehicle,
            armed=self.armed,
            failsafe=self.failsafe,
            mode=self.mode,
            switch_on=not limits.rc_channel or SWITCH_ON_US <= self.switch_us <= 2300,
            valves_ready=not self.valve_problem,
            good_fix=self.fix_age_s <= FIX_AGE_S
            and self.fix_type >= limits.fix_type
            and (self.accuracy_m or math.inf) <= limits.position_error_m
            and self.estimator_ok
            and self.has_time,
            tank_empty=self.tank_share is not None and not self.tank_share >= EMPTY_BELOW,
            logging=not self.log_problem,
            margin_m=margin_m(self.fix_type, self.accuracy_m) + 2 * max(drift_errors_m),
            wind_m_s=self.wind.mean_m_s,
            drift_errors_m=drift_errors_m,
            treated_known=not self.treated_problem,
        )


class Sight(NamedTuple):
    """How vision is doing."""

    heard_s: float = -math.inf  # its last message of any kind
    exposed_s: float = -math.inf  # the last frame that it finished
    hold: "Hold | None" = None  # what was wrong with that frame
    alignment: Alignment = Alignment()


class Situation(NamedTuple):
    """All that the interlocks judge. Replay has no readings, so they only explain a hold, and never decide one."""

    now_s: float
    limits: Limits
    conditions: Conditions
    pose: Pose = NO_POSE
    sight: Sight | None = None  # None for a prescription, which needs no camera
    steered: bool = False
    working_m_s: float = math.nan
    dose: float = math.inf  # of the fastest section
    output_problem: str = ""
    tank_used_up: bool = False
    tanks_l: Sequence[float | None] = ()  # what is left of each product whose flow and tank the rig gives
    in_field: bool = True  # any nozzle
    permitted: bool = True
    sprayed_share: float = 0.0
    readings: Readings = Readings()

    @property
    def crab_deg(self) -> float:
        return abs(math.degrees(cmath.phase(self.pose.velocity / self.pose.heading)))

    @property
    def frame_is_fresh(self) -> bool:
        return self.sight is None or 0 <= self.now_s - self.sight.exposed_s <= self.limits.vision_age_ms / 1000


class Interlock(NamedTuple):
    title: str  # on a checklist
    passes: Callable[[Situation], bool]
    found: Callable[[Situation], str]
    limit: str = ""  # with the names of Limits, or slowest_dose_m_s, in braces
    advice: str = ""
    routine: bool = False  # part of any flight, and so no fault


def _fix(readings: Readings) -> str:
    if not readings.fix_age_s <= FIX_AGE_S:
        return "no GPS"
    accuracy = f", good to {readings.accuracy_m:.2f} m" if readings.accuracy_m else ", with no accuracy reported"
    estimate = "" if readings.estimator_ok else ", but no position estimate"
    return f"fix type {readings.fix_type} from {readings.satellites} satellites{accuracy}{estimate}"


def _switch(s: Situation) -> str:
    state = "not heard" if not s.readings.switch_us else "on" if s.conditions.switch_on else "off"
    return f"channel {s.limits.rc_channel} is {state}" if s.limits.rc_channel else "none is set"


def _tank(s: Situation) -> str:
    if s.tank_used_up:
        return "tank_l has flowed"
    share = s.readings.tank_share
    return "no gauge" if share is None else "the gauge reports no level" if math.isnan(share) else f"{share:.0%} full"


def _amount(value: float, unit: str, digits: int = 1) -> str:
    return f"{value:.{digits}f}{unit}" if math.isfinite(value) else "unknown"


class Hold(Enum):
    """In the order in which they are named. The value is what the pilot reads and the log stores."""

    interlock: Interlock

    def __new__(cls, message: str, interlock: Interlock) -> "Hold":
        hold = object.__new__(cls)
        hold._value_, hold.interlock = message, interlock
        return hold

    # fmt: off
    NO_LINK = "no link to the autopilot", Interlock(
        "link", lambda s: s.conditions.linked, lambda s: s.readings.other_vehicle or s.readings.link_problem,
        advice="Check the cable and link.url, then run `spotwing doctor`.")
    DISARMED = "disarmed", Interlock(
        "armed", lambda s: s.conditions.armed, lambda s: "", advice="Arm when the rest is ready.", routine=True)
    FAILSAFE = "failsafe", Interlock(
        "failsafe", lambda s: not s.conditions.failsafe, lambda s: "", advice="Read the autopilot's messages.")
    MODE = "mode not allowed", Interlock(
        "mode", lambda s: s.conditions.mode in s.limits.modes, lambda s: s.conditions.mode, "{modes}",
        "Start the mission, or add this mode to limits.modes.", routine=True)
    SWITCH = "RC switch off", Interlock(
        "pilot's switch", lambda s: s.conditions.switch_on, _switch, f"{SWITCH_ON_US} µs or more",
        "Turn the transmitter on and raise the switch, or set limits.rc_channel to its channel.", routine=True)
    VALVES = "valve driver not ready", Interlock(
        "valve driver", lambda s: s.conditions.valves_ready, lambda s: s.readings.valve_problem,
        advice="Run `spotwing doctor`.")
    OUTPUTS = "outputs do not obey", Interlock(
        "outputs", lambda s: not s.output_problem, lambda s: s.output_problem,
        advice="Release the safety switch and stop what else drives them. Disarm or lower the switch to try again.")
    POOR_FIX = "poor position fix", Interlock(
        "position", lambda s: s.conditions.good_fix, lambda s: _fix(s.readings),
        "fix type {fix_type}, good to {position_error_m:g} m", "Wait under open sky for a better fix.")
    TANK = "tank empty", Interlock(
        "tank", lambda s: not (s.conditions.tank_empty or s.tank_used_up), _tank, f"{EMPTY_BELOW:.0%} or more",
        "Land, disarm and fill the tank. Check its gauge if vehicle.tank_battery names one.")
    LOG = "cannot write the log", Interlock(
        "log", lambda s: s.conditions.logging, lambda s: s.readings.log_problem,
        advice="Make room on the disk, and check that it is mounted.")
    STALE_POSE = "stale pose", Interlock(
        "telemetry", lambda s: abs(s.now_s - s.pose.time_s) <= s.limits.pose_age_ms / 1000,
        lambda s: s.readings.link_problem or _amount(1000 * (s.now_s - s.pose.time_s), " ms old", 0),
        "{pose_age_ms:g} ms old", "Run `spotwing doctor` to check the link's rates.")
    RECORD = "treated ground unknown", Interlock(
        "treated ground", lambda s: s.conditions.treated_known, lambda s: s.readings.treated_problem)
    BAD_POSE = "bad pose", Interlock(
        "rangefinder", lambda s: math.isfinite(sum(s.pose)),
        lambda s: "" if math.isfinite(s.pose.above_ground_m) else "no height from the rangefinder",
        advice='Check the rangefinder, or over level ground set vehicle.height_from to "home".')
    HEIGHT = "height", Interlock(
        "height", lambda s: s.limits.lowest_m <= s.pose.above_ground_m <= s.limits.highest_m,
        lambda s: _amount(s.pose.above_ground_m, " m"), "{lowest_m:g} to {highest_m:g} m", "Fly at vehicle.height_m.",
        routine=True)
    TILT = "tilt", Interlock(
        "tilt", lambda s: math.degrees(s.pose.tilt_rad) <= s.limits.tilt_deg,
        lambda s: _amount(math.degrees(s.pose.tilt_rad), "°", 0), "{tilt_deg:g}°", "Fly slower, or wait for less wind.")
    WIND = "too much wind", Interlock(
        "wind", lambda s: s.conditions.wind_m_s <= s.limits.wind_m_s, lambda s: _amount(s.conditions.wind_m_s, " m/s"),
        "{wind_m_s:g} m/s", "Wait for less wind.")
    SPEED = "speed", Interlock(
        "speed", lambda s: s.limits.slowest_m_s <= abs(s.pose.velocity) <= s.limits.fastest_m_s,
        lambda s: _amount(abs(s.pose.velocity), " m/s"), "{slowest_m_s:g} to {fastest_m_s:g} m/s",
        "Fly at vehicle.speed_m_s.", routine=True)
    REVERSE = "reversing", Interlock(
        "direction", lambda s: not s.steered or (s.pose.velocity / s.pose.heading).real >= 0, lambda s: "",
        advice="Drive forwards.")
    HEADING = "not facing the way it flies", Interlock(
        "heading", lambda s: s.crab_deg <= MOST_CRAB_DEG or abs(s.pose.velocity) < s.working_m_s / DOSE_LIMIT,
        lambda s: f"heading {_amount(math.degrees(s.pose.yaw_rad) % 360, '°', 0)}, {_amount(s.crab_deg, '°', 0)} off",
        f"{MOST_CRAB_DEG:g}° off the track", "Face along the track. `spotwing doctor` checks the autopilot's setting.")
    DOSE = "too slow for the dose", Interlock(
        "dose", lambda s: s.dose <= DOSE_LIMIT, lambda s: _amount(abs(s.pose.velocity), " m/s"),
        "{slowest_dose_m_s:.1f} m/s or more", "Fly at vehicle.speed_m_s, or set it to the speed that you fly.",
        routine=True)
    # An idle vision step still reports ten times a second, so a silent camera shows as a fresh report.
    VISION = "vision silent", Interlock(
        "model", lambda s: s.frame_is_fresh or (s.sight or Sight()).heard_s >= s.now_s - 0.25,
        lambda s: s.readings.camera_problem,
        "a result every {vision_age_ms:g} ms", "It is started again by itself. If this lasts, run `spotwing bench`.")
    CAMERA = "camera silent", Interlock(
        "camera", lambda s: s.frame_is_fresh, lambda s: s.readings.camera_problem, "a frame every {vision_age_ms:g} ms",
        "Check the camera's cable and camera.source.")
    FROZEN = "camera frozen", Interlock(
        "moving picture", lambda s: _frame_hold(s) is not Hold.FROZEN, lambda s: "",
        advice="Take off the lens cap, or restart the camera.")
    SCALE = "height wrong for the model", Interlock(
        "ground scale", lambda s: _frame_hold(s) is not Hold.SCALE, lambda s: s.readings.camera_problem,
        advice="Fly at vehicle.height_m. `spotwing inspect` shows the model's range.")
    ALIGNMENT = "camera and telemetry disagree", Interlock(
        "alignment", lambda s: _frame_hold(s) is not Hold.ALIGNMENT,
        lambda s: "no texture to align by" if s.sight and s.sight.alignment.blind else "",
        advice="Check that the camera points as [mount] says. Over water or plants that thrash, set aim.align = false.")
    OUTSIDE = "outside the field", Interlock(
        "boundary", lambda s: s.in_field, lambda s: "", advice="If this is the field, check field.boundary.",
        routine=True)
    NO_SPRAY_ZONE = "no-spray zone", Interlock("zones", lambda s: s.permitted, lambda s: "", routine=True)
    SHARE = "too much ground needs spray", Interlock(
        "weed share", lambda s: s.sprayed_share <= s.limits.sprayed_share, lambda s: f"{s.sprayed_share:.0%} of 20 m",
        "{sprayed_share:.0%}", "Check that the model suits this field, or raise limits.sprayed_share.")
    # fmt: on


HOLDS = tuple(Hold)


class Item(NamedTuple):
    """One line of the checklist."""

    title: str
    passed: bool
    found: str
    limit: str
    advice: str
    routine: bool


def first_hold(situation: Situation, among: Iterable[Hold] = HOLDS) -> Hold | None:
    """Return why the valves must stay closed, or None if they may open."""
    return next((hold for hold in among if not hold.interlock.passes(situation)), None)


def item_of(hold: Hold, situation: Situation) -> Item:
    title, passes, found, limit, advice, routine = hold.interlock
    limits = asdict(situation.limits) | {"modes": " or ".join(situation.limits.modes)}
    limits["slowest_dose_m_s"] = situation.working_m_s / DOSE_LIMIT
    return Item(title, passes(situation), found(situation), limit.format_map(limits), advice, routine)


def _frame_hold(situation: Situation) -> Hold | None:
    return situation.sight.hold if situation.sight else None
