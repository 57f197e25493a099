"""Spotwing beside its peers: `python -m bench DATA [COMPARISON...]`. docs/reference/benchmarks.md has the method."""

import argparse
import importlib
import tempfile
from pathlib import Path

from bench.harness import Setup
from bench.tables import plot_results, result_table

# Each is a module in comparisons/ whose `compare(setup)` yields titles with the results of a race, or a finished table.
COMPARISONS = (
    "drone",
    "field",
    "engines",
    "sizes",
    "commands",
    "ground_commands",
    "spn",
    "detector",
    "other_photos",
    "imports",
    "diseases",
    "training",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("comparisons", nargs="*", default=COMPARISONS, help=f"any of {', '.join(COMPARISONS)}")
    parser.add_argument("--peers", type=Path, help="the folder of peers that are not Python packages")
    parser.add_argument("--out", type=Path, help="keeps the frames, converted graphs, tables and plots")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    out = arguments.out or Path(tempfile.mkdtemp(prefix="spotwing-bench-"))
    out.mkdir(parents=True, exist_ok=True)
    setup = Setup(arguments.data.resolve(), out.resolve(), arguments.peers, arguments.threads, arguments.rounds)
    for name in arguments.comparisons:
        sections = []
        for number, (title, results) in enumerate(
            importlib.import_module(f"bench.comparisons.{name}").compare(setup), 1
        ):
            if not isinstance(results, str):
                plot_results(title, results, out / f"{name}-{number}.svg")
            sections.append(f"### {title}\n\n{results if isinstance(results, str) else result_table(results)}\n")
            print(sections[-1], flush=True)
        (out / f"{name}.md").write_text("\n".join(sections))
    print(f"Tables and plots are in {out}")


if __name__ == "__main__":
    main()
