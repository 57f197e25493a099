"""The checks before a flight. Each that fails says how to put it right."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from edge.flight.channel import Channel
from edge.flight.control.navigation import RANGE_AGE_S, readings_of
from edge.flight.startup import reason_not_to_spray
from edge.flight.supervisor import VisionJob, python_command
from edge.log.storage import reason_log_would_be_lost
from edge.log.treated_ground import TreatedGround
from edge.rig.schema import Rig
from edge.rig.site import FARTHEST_M, Site, nearest_origin
from edge.spray.boom import is_water
from edge.spray.interlocks import Hold, Situation, item_of
from edge.status.health import throttling
from firmware_bridge.autopilot import Autopilot
from firmware_bridge.checks import (
    Check,
    check_autopilot,
    check_expiry,
    check_heading,
    check_switch_channel,
    failure,
    verdict,
)
from firmware_bridge.errors import LinkError
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.transport import open_transport
from firmware_bridge.samples import Position, Range


class Preflight(NamedTuple):
    setup: list[Check]  # what must be put right before spraying
    readiness: list[Check]  # what cannot cause a wrong spray: an interlock holds the valves, or ground is missed


def preflight(
    rig: Rig, site: Site, job: VisionJob | None, signing_key: bytes | None, *, test_valves: bool = False
) -> Preflight:
    """Check everything. `job` is None for a prescription. Valves open only with `test_valves`, one lease each."""
    reason = reason_not_to_spray(rig, job.note if job else None)
    setup = [failure("rig", reason) if reason else Check("rig", True, f"may spray {rig.field.crop}"), check_log(rig)]
    with _checking_sight(job) as sight:
        try:
            transport = open_transport(rig.link.url)
        except LinkError as error:
            vehicle = Preflight([failure("link", str(error))], [])
        else:
            autopilot = Autopilot(transport, rig.valve_setup(signing_key), tank_battery=rig.vehicle.tank_battery)
            with closing(autopilot):
                conversation = Conversation(autopilot)
                vehicle = check_vehicle(conversation, rig, site, test_valves=test_valves)
                offset_s = autopilot.status.unix_offset_s
                vehicle.setup.extend(_check_treated_ground(rig, offset_s and offset_s + conversation.now_s))
        return Preflight([*setup, *vehicle.setup, *sight], [*vehicle.readiness, *_check_computer()])


def check_log(rig: Rig) -> Check:
    reason = reason_log_would_be_lost(Path(rig.log.folder))
    return failure("log", reason) if reason else Check("log", True, f"{rig.log.folder} is on a disk with room")


def _check_treated_ground(rig: Rig, unix_s: float | None) -> Iterator[Check]:
    """Without the GPS's date it is not known which files count, and the flight holds if a damaged one does."""
    if unix_s and not all(is_water(product.name) for product in rig.products):
        problem = TreatedGround(Path(rig.log.folder), rig.aim.treat_again_h).problem(unix_s)
        yield failure("treated ground", problem) if problem else Check("treated ground", True, "its record is whole")


def _check_computer() -> Iterator[Check]:
    if (causes := throttling()) is not None:
        found = f"slowed: {', '.join(causes)}" if causes else "at full speed"
        yield verdict("computer", not causes, found, "Cool it, and check that its supply holds the voltage.")


def check_vehicle(conversation: Conversation, rig: Rig, site: Site, *, test_valves: bool = False) -> Preflight:
    setup = check_autopilot(conversation)
    if not setup[0].passed:
        return Preflight(setup, [])
    readiness = [*_check_readiness(conversation, rig, site), *check_heading(conversation)]
    if rig.limits.rc_channel:
        setup.append(check_switch_channel(conversation, rig.limits.rc_channel))
    if test_valves and all(check.passed for check in setup):
        setup += check_expiry(conversation)
    elif test_valves:
        setup.append(Check("expiry", False, "No valve was opened.", "Put the autopilot's other failures right first."))
    return Preflight(setup, readiness)


def _check_readiness(conversation: Conversation, rig: Rig, site: Site) -> Iterator[Check]:
    def checked(hold: Hold, passed: bool = False) -> Check:
        readings = readings_of(conversation.autopilot.status, rig, conversation.now_s)
        item = item_of(
            hold, Situation(conversation.now_s, rig.limits, readings.conditions(rig.limits), readings=readings)
        )
        return verdict(item.title, item.passed or passed, item.found, f"{item.advice} It needs {item.limit}.")

    conversation.wait(0.5, lambda: checked(Hold.POOR_FIX).passed)
    yield checked(Hold.POOR_FIX)
    if site.fields and isinstance(position := conversation.latest.get(Position), Position):
        near = nearest_origin(site.origins(), position.latitude_deg, position.longitude_deg) is not None
        found = f"{'within' if near else 'more than'} {FARTHEST_M / 1000:g} km {'of' if near else 'from'} the vehicle"
        yield verdict("field", near, found, "Check that field.boundary is this field's, with longitude first.")
    if rig.vehicle.height_from == "rangefinder":
        yield _check_rangefinder(conversation)
    if rig.limits.rc_channel:  # on the ground it need only be heard
        yield checked(Hold.SWITCH, readings_of(conversation.autopilot.status, rig, conversation.now_s).switch_us > 0)
    if rig.vehicle.tank_battery:
        yield checked(Hold.TANK)


def _check_rangefinder(conversation: Conversation) -> Check:
    reading = conversation.latest.get(Range)
    if isinstance(reading, Range) and conversation.now_s - reading.time_s <= RANGE_AGE_S:
        return Check("rangefinder", True, f"reads {reading.slant_m:.2f} m")
    # Standing on the ground, many are nearer than they can measure.
    heard_hz = conversation.autopilot.streams.measured_hz.get("DISTANCE_SENSOR", 0.0)
    present = heard_hz > 0 and not conversation.autopilot.status.armed
    found = "reports, but has no downward reading on the ground" if present else "no downward reading"
    fix = 'Set one up with RNGFND1_ORIENT 25, or over level ground set vehicle.height_from to "home".'
    return verdict("rangefinder", present, found, fix)


@contextmanager
def _checking_sight(job: VisionJob | None) -> Iterator[Iterator[Check]]:
    """Check the camera and model meanwhile, in a process of their own, since this one goes on to time the valves."""
    if job is None:
        yield iter(())
        return
    ours, theirs = socket.socketpair()
    with theirs:
        command = python_command("edge.preflight.perception", str(theirs.fileno()))
        process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
    channel = Channel(ours)

    def results() -> Iterator[Check]:
        while not channel.closed:
            yield from channel.receive(wait_s=1.0)
        if process.wait():
            yield Check("model", False, f"The check died with status {process.returncode}.", "Try `spotwing bench`.")

    try:
        channel.send(job)
        yield results()
    finally:
        ours.close()
        process.kill()
        process.wait()
