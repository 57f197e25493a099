"""Control's loop on the real clock."""

import gc
import os
import re
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from edge.flight.control.ratekeeper import Ratekeeper
from edge.flight.control.step import Control
from edge.flight.control.watchdog import Watchdog
from edge.flight.supervisor import VisionJob, VisionSupervisor
from edge.log.writer import LogWriter
from edge.rig.schema import Rig
from edge.rig.site import Site
from edge.status.page import StatusPage
from firmware_bridge.link.transport import open_transport

PRIORITY = 10
TELL_EVERY_S = 0.5


def fly(
    rig: Rig,
    site: Site,
    folder: Path,
    job: VisionJob | None,
    *,
    wet: bool,
    signing_key: bytes | None = None,
    say: Callable[[str], None],
    page: StatusPage | None = None,
) -> None:
    """Fly until SIGINT or SIGTERM, then close the valves. `job` is None for a prescription."""
    stop = threading.Event()
    with ExitStack() as stack:
        if page:
            page.starting("loading the model" if job else "reading the field")
            job = job and job._replace(page=page.previews.fileno())
        vision = stack.enter_context(closing(VisionSupervisor(job))) if job else None
        watchdog = stack.enter_context(closing(Watchdog()))
        writer = stack.enter_context(closing(LogWriter()))
        control = Control(rig, site, open_transport(rig.link.url), folder, writer, wet=wet, signing_key=signing_key)
        stack.callback(lambda: control.close(time.monotonic()))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        writer.start()
        state = [""]
        threading.Thread(target=_tell, args=(state, say, stop), name="teller", daemon=True).start()
        _come_first()
        gc.freeze()  # what start-up built is never scanned again, so no collection takes a tick

        ratekeeper = Ratekeeper(time.monotonic(), even=not rig.valve_setup().kind.scripted)
        while not stop.is_set():
            now_s = time.monotonic()
            cue = control.step(now_s, vision.reports(now_s) if vision else [], now_s - ratekeeper.due_s)
            if vision:
                vision.tell(cue)
            state[0] = control.explain()
            watchdog.feed(now_s, state[0])
            if page and control.tick:
                if control.anchor:
                    page.anchor(control.anchor)
                page.post(control.tick, state[0], lambda: control.situation)
            ratekeeper.ticked(now_s)
            ratekeeper.rest(vision.wait if vision else None)


def _tell(state: list[str], say: Callable[[str], None], stop: threading.Event) -> None:
    """Print each change of state, apart from the loop, since a stalled terminal would block it."""
    told = ""
    while not stop.wait(TELL_EVERY_S):
        if (plain := re.sub(r"\d", "", state[0])) != told:  # a reading that only wavers is no news
            told = plain
            say(state[0])


def _come_first() -> None:
    """Ask for real-time priority, for every thread since each can hold the interpreter. Not all users may have it."""
    with suppress(PermissionError, AttributeError):
        for thread in threading.enumerate():
            os.sched_setscheduler(
                thread.native_id or 0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY)
            )
