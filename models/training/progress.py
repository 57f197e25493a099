"""The progress bar of training and of the commands."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")
Progress = Callable[[Iterable[Any], str, int | None], Iterable[Any]]  # the items, a description and their number


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on stderr while `items` are used, if someone is watching."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total=total, console=Console(stderr=True), transient=True)


def quietly(items: Iterable[Any], description: str, total: int | None) -> Iterable[Any]:
    return items
