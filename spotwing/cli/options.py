"""Options that mean the same in every command."""

from typing import Annotated

import typer

from edge.inference.backends import BACKENDS

MODEL_HELP = "A bundle file, or a built-in model such as soybean, green or citrus."


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter(f"{value} is not a positive number.")
    return value


def _provider(name: str | None) -> str | None:
    if name is not None and name.lower() not in BACKENDS:
        raise typer.BadParameter(f"{name} is not one of {', '.join(BACKENDS)}.")
    return name and name.lower()


ModelName = Annotated[str, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
Threads = Annotated[int, typer.Option("--threads", min=1, max=256, metavar="N", help="Cores to use.")]
MemoryMb = Annotated[
    int | None,
    typer.Option("--memory-mb", min=1, metavar="N", help="Stay within this much memory, or refuse before starting."),
]
Provider = Annotated[
    str | None,
    typer.Option("--provider", callback=_provider, help=f"One of {', '.join(BACKENDS)}. By default, the best present."),
]
GsdMm = Annotated[
    float | None,
    typer.Option("--gsd-mm", callback=positive, metavar="X", help="Millimetres of ground in one pixel of the photos."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, metavar="N", help="Seed of every random choice.")]
