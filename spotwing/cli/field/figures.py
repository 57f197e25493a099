"""How `sim` and `demo` show a flight's progress and its figures."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from spotwing.cli.console import print_json, print_table, say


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


def show_figures(figures: Mapping[str, float], logs: list[Path], as_json: bool) -> None:
    import msgspec

    from spotwing.pages.report.page import write_report
    from spotwing.sim.runners.session import PICTURE_NAME

    if as_json:
        # JSON has no infinity, but every parser reads this number as one.
        print_json({name: msgspec.Raw(b"1e999") if value == math.inf else value for name, value in figures.items()})
    else:
        print_table([], figures.items())
    if figures["looks_missed"] > 0.05 and figures["frames"] and "open_after_fault_ms" not in figures:
        say(f"{figures['looks_missed']:.0%} of the field passed with no look or during a hold. The report names holds.")
    for log in logs:
        say(f"Report of the simulated flight: {write_report(log)}")
    if logs:
        say(f"The field and what was sprayed: {logs[0] / PICTURE_NAME}")
