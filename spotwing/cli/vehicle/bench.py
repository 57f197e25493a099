"""`spotwing bench`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import MODEL_HELP, AsJson, GsdMm, MemoryMb, Provider, Threads, positive


def command(
    model: Annotated[str | None, typer.Argument(help=f"{MODEL_HELP} Default: the rig's, or soybean.")] = None,
    photos: Annotated[Path | None, typer.Argument(help="A photo or a folder of them. Default: a drawn field.")] = None,
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="A rig file. Default: the reference rig.")] = None,
    seconds: Annotated[float, typer.Option(callback=positive, metavar="N", help="How long to measure.")] = 10.0,
    gsd_mm: GsdMm = None,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Measure a model's latency and memory on this device, and the highest safe ground speed."""
    from edge.rig.file import read_rig
    from edge.vision.model import Resources
    from spotwing.cli.console import print_json, print_table, say
    from spotwing.setup.benchmark import benchmark

    settings, resources = read_rig(rig) if rig else None, Resources(threads, memory_mb, provider)
    name = model or (settings and settings.model) or "soybean"
    result = benchmark(name, photos, settings, resources, seconds, gsd_mm)
    if as_json:
        print_json(result)
    else:
        rows = [(stage, f"{ms.median_ms:.1f}", f"{ms.p99_ms:.1f}", ms.runs) for stage, ms in result.stages.items()]
        print_table(("stage", "median_ms", "p99_ms", "runs"), rows)
        print()
        if result.engines:
            print_table(("engine", "graph", "ms", "nodes"), [trial.row() for trial in result.engines])
            print()
        print_table([], result.summary())
    for message in (*result.skipped, *result.notes):
        say(message)
    if result.skipped:
        raise typer.Exit(1)
