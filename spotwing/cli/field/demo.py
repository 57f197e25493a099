"""`spotwing demo`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.field.figures import Live, flying_bar, show_figures
from spotwing.cli.options import AsJson, MemoryMb, Threads


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the log and pictures go.")] = Path("spotwing-demo"),
    live: Live = False,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
) -> None:
    """Fly a drawn field in simulation, and show what was sprayed. Needs no data, network or hardware."""
    from edge.vision.model import Resources
    from spotwing.cli.console import say
    from spotwing.sim.inputs import demo_scenario
    from spotwing.sim.runners.session import simulate

    say("Simulating a mission over a small, drawn soybean field. The first run also compiles the kernels.")
    with flying_bar() as progress:
        outcome = simulate(demo_scenario(), Resources(threads, memory_mb), out=out, progress=progress, live=live)
    show_figures(outcome.figures, outcome.logs, as_json)
