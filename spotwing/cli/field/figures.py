"""How `sim` and `demo` show a flight's progress and its figures."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from spotwing.cli.console import print_json, print_table, say

EXPLAINED_BELOW = 0.9  # of weed_hit
SMALLEST_SHOWN = 0.0005

Live = Annotated[bool, typer.Option("--live", help="Fly at the real pace, and serve the status page.")]


@contextmanager
def flying_bar() -> Iterator[Callable[[float], object] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Flying", total=1.0)
        yield lambda share: bar.update(task, completed=share)


def show_figures(figures: Mapping[str, Any], logs: list[Path], as_json: bool) -> None:
    from edge.spray.causes import REASONS, explanation
    from spotwing.pages.report.page import write_report
    from spotwing.sim.scoring.picture import PICTURE_NAME
    from spotwing.sim.scoring.scores import for_json

    missed = figures["missed"]
    if as_json:
        print_json(for_json(dict(figures)))
    else:
        causes = [(f"missed: {cause}", share) for cause, share in missed.items() if share >= SMALLEST_SHOWN]
        print_table([], [*(row for row in figures.items() if row[0] != "missed"), *causes])
    if figures["weed_hit"] < EXPLAINED_BELOW:
        cause = max(missed, key=missed.get)
        words = explanation(next(reason for reason in REASONS if reason and reason.value == cause))
        dry = 1 - figures["weed_hit"]
        say(f"{dry:.0%} of the weed area stayed dry. The largest cause: {cause} ({missed[cause]:.0%}). {words}")
    if logs:
        say(f"Report of the simulated flight: {write_report(logs[0])}")
        say(f"The field and what was sprayed: {logs[0] / PICTURE_NAME}")
