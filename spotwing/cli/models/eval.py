"""`spotwing eval`."""

from pathlib import Path
from typing import Annotated

import typer

from spotwing.cli.options import AsJson, GsdMm, MemoryMb, ModelArgument, Provider, Threads
from spotwing.cli.scale import Labels, UmPerPx, scale_mm


def command(
    model: ModelArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", exists=True, help="Labelled photos.")],
    split: Annotated[str | None, typer.Option(help="train, val, test or all. Default: test, if DATA has one.")] = None,
    gsd_mm: GsdMm = None,
    um_per_px: UmPerPx = None,
    labels: Labels = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", file_okay=False, help="Draw the plots here.")] = None,
    as_json: AsJson = False,
    threads: Threads = 1,
    memory_mb: MemoryMb = None,
    provider: Provider = None,
) -> None:
    """Measure a model's accuracy on labelled photos, through the same runtime that flies."""
    from edge.vision.loading import load_model
    from edge.vision.model import Resources
    from models.datasets.survey.cutting import as_data_set
    from models.evaluation.dispatch import evaluate, plan_memory
    from spotwing.cli.console import print_json, print_table, say

    loaded = load_model(model, Resources(threads, memory_mb, provider))
    if out is not None:
        import matplotlib.figure  # noqa: F401  (so that a missing extra is named, and its memory counted, beforehand)
    with as_data_set(data, labels) as (folder, surveyed_mm):
        gsd_mm = scale_mm(gsd_mm, um_per_px) or surveyed_mm
        plan_memory(loaded, folder, gsd_mm)
        report = evaluate(loaded, folder, split, gsd_mm)
    if as_json:
        print_json({**report.metrics, "by_class": report.by_class})
    else:
        print_table((), report.metrics.items())
        columns = list(next(iter(report.by_class.values()), ()))
        print()
        print_table(("class", *columns), [(name, *row.values()) for name, row in report.by_class.items()])
        if loaded.manifest.weeds:
            say(f"For the weeds hit and the ground wetted, fly it: spotwing sim --model {model} --field {data}")
    if out is not None:
        from models.evaluation.plots import write_plots

        for path in write_plots(report, out):
            say(f"Plot: {path}")
