"""`spotwing doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import AsJson, MemoryMb, Provider, Threads
from spotwing.cli.vehicle.checks import Yes, check_geometry, check_lines, confirm_opening


def command(
    rig: Annotated[Path, typer.Option(metavar="FILE", help="The rig file; `spotwing init` writes one.")],
    test_valves: Annotated[
        bool, typer.Option("--test-valves", help="Also open each output for one lease, and watch it close by itself.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Check the rig, autopilot, camera and model, and say how to fix each failure. No valve moves unless asked."""
    from edge.flight.lock import sole_use
    from edge.flight.startup import model_note, signing_key_of
    from edge.flight.supervisor import VisionJob
    from edge.preflight.checks import preflight
    from edge.rig.file import read_rig
    from edge.rig.site import read_site
    from spotwing.cli.console import print_json

    settings = read_rig(rig)
    note, site, signing_key = model_note(settings, str(rig)), read_site(settings), signing_key_of(settings)
    if test_valves:
        confirm_opening(f"each output in turn for {settings.valves.lease_ms:g} ms", yes)
    job = VisionJob(settings, note, Path(settings.log.folder), threads, memory_mb, provider) if note else None
    with sole_use(settings):
        setup, readiness = preflight(settings, site, job, signing_key, test_valves=test_valves)
    checks = [*setup, *readiness, *check_geometry(settings)]
    passed = all(check.passed for check in checks)
    if as_json:
        print_json({"passed": passed, "checks": checks})
    else:
        print("\n".join(check_lines(checks)))
    if not passed:
        raise typer.Exit(1)
