"""What `doctor`, `run` and `valves` share: showing checks, and asking before a valve opens."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from edge.errors import InputError
from spotwing.cli.console import printable

if TYPE_CHECKING:
    from edge.rig.schema import Rig
    from firmware_bridge.checks import Check

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before opening valves.")]


def check_geometry(rig: "Rig") -> list["Check"]:
    from firmware_bridge.checks import Check, failure
    from spotwing.setup.fitness import fitness_of

    if rig.field.prescription:
        return []
    fitness = fitness_of(rig, None)  # the model's own check covers its scale
    found = f"the camera sees {fitness.swath_m:.1f} m across and {fitness.ahead_m:.1f} m ahead"
    return [failure("geometry", fitness.problem) if fitness.problem else Check("geometry", True, found)]


def check_lines(checks: Iterable["Check"], failed: str = "FAIL") -> Iterator[str]:
    for check in checks:
        yield printable(f"{'ok' if check.passed else failed:<5}{check.name:<16} {check.found}")
        if check.fix:
            yield printable(f"{'':<22}{check.fix}")


def confirmed(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirm_opening(what: str, yes: bool) -> None:
    if not yes and not confirmed(f"This opens {what}. Are people and animals clear of the nozzles?"):
        raise InputError("Not confirmed, so nothing was opened. Answer y, or pass --yes.")
