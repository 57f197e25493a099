"""Results as a Markdown table and a plot."""

from collections.abc import Sequence
from pathlib import Path

from bench.harness import Result


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def result_table(results: Sequence[Result]) -> str:
    """Return a row for each contender, with its times for each number of threads side by side."""
    threads = sorted({result.threads for result in results})
    header = ["", *(f"Median / p99 ms, {count} thread{'s' * (count > 1)}" for count in threads), "Runs", "Peak MB"]
    rows = []
    for name in dict.fromkeys(result.name for result in results):
        own = {result.threads: result for result in results if result.name == name}
        times = [
            f"{milliseconds(own[n].median_ms)} / {milliseconds(own[n].p99_ms)}" if n in own else "" for n in threads
        ]
        first = own[min(own)]
        accuracy = ", ".join(f"{measure} {value:.3f}" for measure, value in first.accuracy.items())
        rows.append([name, *times, len(first.times_ms), f"{first.peak_mb:.0f}", accuracy])
    return markdown([*header, "Accuracy"], rows)


def plot_results(title: str, results: Sequence[Result], path: Path) -> None:
    """Draw the median times with the fewest threads, on a logarithmic axis."""
    import matplotlib
    from matplotlib.figure import Figure

    threads = min(result.threads for result in results)
    shown = sorted((r for r in results if r.threads == threads), key=lambda result: -result.median_ms)
    figure = Figure((8, 1.1 + 0.32 * len(shown)), layout="constrained")
    axes = figure.add_subplot(xscale="log", title=title, xlabel=f"median ms, {threads} thread{'s' * (threads > 1)}")
    colours = ["#2e7d32" if result.name.startswith("Spotwing") else "#9e9e9e" for result in shown]
    bars = axes.barh([result.name for result in shown], [result.median_ms for result in shown], color=colours)
    axes.bar_label(bars, [milliseconds(result.median_ms) for result in shown], padding=3)
    axes.set_xlim(shown[-1].median_ms / 3, shown[0].median_ms * 2.5)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}):
        figure.savefig(path, metadata={"Date": None})


def milliseconds(time_ms: float) -> str:
    return f"{time_ms:,.0f}" if time_ms >= 100 else f"{time_ms:.3g}"
