"""Everything that would stop the spray, as rows for the page, and the headline that sums them up."""

from typing import Literal

from msgspec import Struct

from edge.spray.interlocks import HOLDS, Hold, Situation, item_of
from firmware_bridge.checks import Check
from firmware_bridge.valves import DISARMED

Verdict = Literal["ok", "failed", "warning", "later", "unknown"]
Tone = Literal["starting", "ready", "going", "waiting", "fault"]

OWN = (Hold.LOG, Hold.VISION, Hold.CAMERA)  # known without the autopilot
IN_FLIGHT = {*HOLDS[HOLDS.index(Hold.BAD_POSE) + 1 :], Hold.DISARMED, Hold.MODE} - {*OWN}


class Row(Struct):
    title: str
    verdict: Verdict
    found: str = ""
    limit: str = ""
    advice: str = ""


def check_row(check: Check, failed: Verdict) -> Row:
    return Row(check.name, "ok" if check.passed else failed, check.found, advice=check.fix)


def interlock_rows(situation: Situation, wet: bool) -> list[Row]:
    """A row is `later` if only a flight meets it, and `unknown` if another failure hides it."""
    items = {hold: item_of(hold, situation) for hold in HOLDS}
    conditions, readings, rows = situation.conditions, situation.readings, []
    hidden: set[Hold] = set()
    if not conditions.linked:
        hidden = {*HOLDS} - {Hold.NO_LINK, *OWN}
    elif not items[Hold.STALE_POSE].passed:
        hidden = {*HOLDS[HOLDS.index(Hold.STALE_POSE) + conditions.good_fix :]} - {*OWN}
    if situation.sight is not None and not items[Hold.VISION].passed:
        hidden.add(Hold.CAMERA)
    for hold, (title, passed, found, limit, advice, routine) in items.items():
        verdict: Verdict = "ok" if passed else "later" if routine else "failed"
        if hold in OWN[1:] and situation.sight is None:
            continue
        if not conditions.armed and hold in IN_FLIGHT:
            verdict, found = "later", ""
        elif hold in hidden:
            verdict, found = "unknown", ""
        elif hold is Hold.SWITCH and not passed and not readings.switch_us:
            verdict, found = "failed", "no signal from the transmitter"
        elif hold is Hold.VALVES and readings.valve_problem == DISARMED and not conditions.armed:
            verdict, found = "ok", "answers, and waits for arming"
        elif hold is Hold.VALVES and not wet:
            verdict, found = "unknown", "not checked in a dry run"
        elif not conditions.armed and hold is Hold.BAD_POSE and not passed and readings.rangefinder_heard:
            verdict, found = "later", "reports, but is too near the ground to measure"
        to_do = verdict == "failed" or (hold, verdict) == (Hold.SWITCH, "later")
        rows.append(Row(title, verdict, found, limit, advice if to_do else ""))
    return rows


def headline(state: str, hold: Hold | None, rows: list[Row], wet: bool, flying: bool) -> tuple[Tone, str]:
    failed = [row for row in rows if row.verdict == "failed"]
    if hold is None:
        return "going", "Spraying" if wet else "Dry run: valves stay closed"
    if not flying:
        if hold is Hold.NO_LINK and len(failed) == 1 and not wet:
            return "waiting", "Camera only: no link to the autopilot"
        if failed:
            return "fault", f"Not ready: {', '.join(row.title for row in failed)}"
        return "ready", "Ready to spray" if wet else "Ready for a dry run"
    if hold is Hold.SWITCH and (switch := next((row for row in failed if row.title == hold.interlock.title), None)):
        return "fault", f"Hold: {switch.found}"
    return "waiting" if hold.interlock.routine else "fault", state[:1].upper() + state[1:]
