"""`spotwing report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    flight: Annotated[Path, typer.Argument(metavar="FLIGHT", help="One flight's log folder.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: report.html in that folder.")] = None,
) -> None:
    """Write one offline HTML page of a flight: what was saved and missed, its map, holds and spray record."""
    from edge.errors import InputError
    from models.training.progress import progress
    from spotwing.cli.console import say
    from spotwing.pages.report.page import NAME, make_report

    if out is not None and out.is_dir():
        out /= NAME
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: the report is a web page. Give a name that ends in .html, or a folder.")
    report = make_report(flight, out, progress)
    print(report.path)
    for loss in report.damage:
        say(loss)
    if report.damage:
        raise typer.Exit(1)
