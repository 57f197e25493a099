"""`spotwing run`."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spotwing.cli.console import say
from spotwing.cli.options import MemoryMb, Provider, Threads
from spotwing.cli.vehicle.checks import check_geometry, check_lines

if TYPE_CHECKING:
    from edge.preflight.checks import Preflight
    from edge.status.page import StatusPage
    from firmware_bridge.checks import Check

CHECK_AGAIN_S = 3.0


def command(
    rig: Annotated[Path, typer.Option(metavar="FILE", help="The rig file; `spotwing init` writes one.")],
    spray: Annotated[bool, typer.Option("--spray", help="Open the valves. Without it, only decide and log.")] = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Run on the vehicle until stopped: a dry run that only logs, unless --spray, which first makes doctor's checks."""
    from edge.errors import InputError
    from edge.flight.control.loop import fly
    from edge.flight.lock import sole_use
    from edge.flight.startup import discard_unflown, model_note, open_log, reason_not_to_spray, signing_key_of
    from edge.flight.supervisor import VisionJob
    from edge.preflight.checks import preflight
    from edge.rig.file import read_rig
    from edge.rig.site import read_site
    from edge.status.page import open_page

    settings = read_rig(rig)
    note = model_note(settings, str(rig))
    if spray and (reason := reason_not_to_spray(settings, note)):
        raise InputError(f"{rig}: {reason}")
    site, signing_key = read_site(settings), signing_key_of(settings)
    job = VisionJob(settings, note, Path(settings.log.folder), threads, memory_mb, provider) if note else None
    with sole_use(settings, log=spray), ExitStack() as stack:
        if page := open_page(settings, spray, say):
            stack.callback(page.close)
        if spray:
            _check(lambda: preflight(settings, site, job, signing_key), check_geometry(settings), page)
        folder = open_log(settings, note, wet=spray, simulated=False)
        stack.callback(discard_unflown, folder)
        say(f"{'Spraying' if spray else 'Dry run'}, logged in {folder}. Ctrl-C stops.")
        job = job and job._replace(folder=folder)
        fly(settings, site, folder, job, wet=spray, signing_key=signing_key, say=say, page=page)


def _check(preflight: Callable[[], "Preflight"], geometry: list["Check"], page: "StatusPage | None") -> None:
    """Return once the checks pass. While there is a page to show what fails, they are made again and again."""
    failed: list[str] = []
    if page:
        page.starting("checking the rig")
    while True:
        setup, readiness = preflight()
        before, failed = failed, [check.name for check in setup if not check.passed]
        if failed != before or not failed:
            say("\n".join([*check_lines(setup), *check_lines([*readiness, *geometry], failed="warn")]))
        if page:
            page.checked(setup, [*readiness, *geometry])
        if not failed:
            return
        if failed != before:
            say("Not spraying until the failures above are put right." + " Checking again; Ctrl-C stops." * bool(page))
        if not page:
            raise typer.Exit(1)
        time.sleep(CHECK_AGAIN_S)
