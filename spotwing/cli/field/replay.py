"""`spotwing replay`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import AsJson, MemoryMb, Provider, Threads


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1:
        raise typer.BadParameter(f"{value} is not above 0 and at most 1.")
    return value


def command(
    flight: Annotated[Path, typer.Argument(metavar="FLIGHT", help="One flight's log folder.")],
    threshold: Annotated[float | None, typer.Option(callback=_share, help="The score from which to spray.")] = None,
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="Decide with this rig instead.")] = None,
    model: Annotated[str | None, typer.Option(metavar="MODEL", help="Class the saved frames with this model.")] = None,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Make a logged flight's decisions again, or show what another threshold, rig or model would change."""
    from dataclasses import astuple

    from edge.log.reader import FlightLog
    from edge.rig.file import read_rig
    from edge.vision.model import Resources
    from models.training.progress import progress
    from spotwing.cli.console import print_json, print_table, say
    from spotwing.replay.replay import replay

    resources = Resources(threads, memory_mb, provider)
    result = replay(FlightLog(flight), read_rig(rig) if rig else None, threshold, model, resources, progress)
    if as_json:
        print_json(result)
    else:
        print(f"{result.ticks} ticks: {result.identical} the same bit for bit, {result.different} decided otherwise.")
        print(f"Commanded spray over {result.compared_m:.0f} m, in square metres:")
        rows = [(name, *astuple(change)) for name, change in result.products.items()]
        print_table(["product", "flown", "replayed", "added", "removed"], rows)
        for reason, seconds in result.holds_s.items():
            print(f"Hold, {reason}: {seconds:+.2f} s")
        if result.first_difference_s is not None:
            print(f"The first difference is {result.first_difference_s:.2f} s into the log.")
    for message in result.lost:
        say(message)
    if result.flown_by:
        say(f"{flight}: was flown by another release ({result.flown_by}). The replay is what this one would decide.")
    unexpected = result.different and not (threshold or rig or model)
    if unexpected and not (result.flown_by or result.lost):
        say(f"{flight}: the replay differs. Part of its log is lost, or other code flew it.")
    if unexpected or result.lost:
        raise typer.Exit(1)
