"""A report's plots as PNG files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from edge.files import replacing
from models.evaluation.report import Confusion, Curves, Report

MOST_LABELLED_CLASSES = 20


def write_plots(report: Report, folder: Path) -> list[Path]:
    import matplotlib
    from matplotlib.figure import Figure

    paths = []
    # Class names are users' text: dollar signs in them are not formulas, and a font may lack their letters.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for stem, plot in report.plots.items():
            figure = Figure((6.4, 5.2), layout="constrained")
            if isinstance(plot, Confusion):
                _draw_confusion(figure.add_subplot(), plot)
            else:
                _draw_curves(figure.add_subplot(), plot)
            paths.append(folder / f"{stem}.png")
            with replacing(paths[-1]) as scratch:
                figure.savefig(scratch, dpi=120)
    return paths


def _draw_confusion(axes: Any, plot: Confusion) -> None:
    shares = plot.counts / np.maximum(plot.counts.sum(axis=1, keepdims=True), 1)
    predicted = [*plot.classes, "not seen"][: shares.shape[1]]
    axes.imshow(shares, cmap="Greens", vmin=0, vmax=1)
    axes.set(title="Share of each true class", xlabel="predicted", ylabel="true")
    axes.set_xticks(range(len(predicted)), predicted, rotation=30, ha="right")
    axes.set_yticks(range(len(plot.classes)), plot.classes)
    if len(plot.classes) <= MOST_LABELLED_CLASSES:
        for (row, column), share in np.ndenumerate(shares):
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.6 else "black")


def _draw_curves(axes: Any, plot: Curves) -> None:
    lines = [axes.plot(xs, ys, "o" if np.size(xs) == 1 else "-")[0] for xs, ys in plot.lines.values()]
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label, xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    if len(lines) <= MOST_LABELLED_CLASSES:
        axes.legend(lines, list(plot.lines), loc="lower center")
