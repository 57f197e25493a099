"""Results go to stdout; messages go to stderr."""

import sys
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """Escape control characters, so that a file or class name cannot send the terminal commands."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in str(text))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_json(result: object) -> None:
    """Print one line of strict JSON, in which NaN and infinity are null."""
    import msgspec

    print(msgspec.json.encode(result).decode(), flush=True)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns; an empty header prints no heading."""
    lines = [[_cell(value) for value in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    if value is None or value != value:  # NaN
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else printable(value)
