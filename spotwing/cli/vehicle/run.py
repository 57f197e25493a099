"""`spotwing run`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import MemoryMb, Provider, Threads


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
    from spotwing.cli.console import say
    from spotwing.cli.vehicle.checks import check_geometry, check_lines

    settings = read_rig(rig)
    note = model_note(settings, str(rig))
    if spray and (reason := reason_not_to_spray(settings, note)):
        raise InputError(f"{rig}: {reason}")
    site, signing_key = read_site(settings), signing_key_of(settings)
    job = VisionJob(settings, note, Path(settings.log.folder), threads, memory_mb, provider) if note else None
    with sole_use(settings, log=spray):
        if spray:
            setup, readiness = preflight(settings, site, job, signing_key)
            say("\n".join([*check_lines(setup), *check_lines([*readiness, *check_geometry(settings)], failed="warn")]))
            if not all(check.passed for check in setup):
                say("Not spraying until the failures above are put right.")
                raise typer.Exit(1)
        folder = open_log(settings, note, wet=spray, simulated=False)
        say(f"{'Spraying' if spray else 'Dry run'}, logged in {folder}. Ctrl-C stops.")
        try:
            fly(
                settings, site, folder, job and job._replace(folder=folder), wet=spray, signing_key=signing_key, say=say
            )
        finally:
            discard_unflown(folder)
