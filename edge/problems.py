"""Tells everything that is wrong with a set of inputs at once, and a fault that repeats only once."""

import functools
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import InputError

MOST_KINDS = 30
MOST_PLACES = 12
# What differs between two messages about one kind of fault: numbers, file names and quoted values.
_PARTICULARS = re.compile(r"\(?'[^']*'\)?|\S*[\d/\\]\S*|\S+\.[A-Za-z]{3,4}\b")
_PLACE = re.compile(r"(.*?): ((?:line \d+|\w+\[\d+\]|(?:\S+ )?(?:feature|placemark) \d+))?", re.DOTALL)


class Problems:
    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        self.messages.append(message)

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Keep the message of an InputError in the block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def raise_any(self) -> None:
        if lines := grouped(self.messages):
            more = [f"There are {len(lines) - MOST_KINDS} more kinds of fault."] * (len(lines) > MOST_KINDS)
            raise InputError("\n".join(lines[:MOST_KINDS] + more))


def grouped(messages: Iterable[str], most_places: int | None = MOST_PLACES) -> list[str]:
    """Return the first message of each kind, followed by the places of the others. Each starts with `place: `."""
    kinds: dict[str, tuple[str, list[str]]] = {}
    for message in dict.fromkeys(messages):
        place = _PLACE.match(message)
        kind = " ".join(_PARTICULARS.sub("", message[place.end() :]).split()) if place else message
        if place and kind in kinds:
            kinds[kind][1].append(" ".join(filter(None, (Path(place[1]).name, place[2]))))
        else:
            kinds[kind] = (message, [])
    return [
        f"{first} The same goes for {len(others)} more: {listed(others, most_places)}." if others else first
        for first, others in kinds.values()
    ]


def listed(names: Iterable[object], most: int | None = MOST_PLACES) -> str:
    texts = list(dict.fromkeys(map(str, names)))
    return ", ".join(texts[:most]) + (" and others" if most is not None and len(texts) > most else "")


@functools.lru_cache(maxsize=1024)
def note(message: str) -> None:
    """Name an input that was left out or repaired. A command may read its input twice, but says this once."""
    print("".join(letter if letter.isprintable() else " " for letter in message), file=sys.stderr)
