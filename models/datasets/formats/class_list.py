"""A data set's list of classes: a name on each line, perhaps with an index and a colour, or a table with headings."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.class_names import name_key
from edge.errors import InputError
from edge.files import read_text
from edge.problems import note

HEADINGS = {
    "name": ("name", "names", "class name", "class", "classes", "label", "labels"),
    "index": ("index", "id", "class id", "pixel value", "value"),
    "colour": ("colour", "color", "hex", "rgb"),
    "red": ("r", "red"),
    "green": ("g", "green"),
    "blue": ("b", "blue"),
}
LONGEST_LINE = 500
SHORTEST_COMPARED = 4  # letters; shorter names differ by one letter on purpose
NUMBER = re.compile(r"[0-9]{1,5}(\.0*)?")
HEX = re.compile(r"#[0-9a-fA-F]{6}")


class Entry(NamedTuple):
    name: str
    number: int | None  # its index in masks
    colour: int | None  # 0xRRGGBB


def read_class_list(path: Path) -> list[Entry]:
    text = unicodedata.normalize("NFC", read_text(path, limit_mb=1))
    lines = [(at, line.strip()) for at, line in enumerate(text.splitlines(), 1) if line.strip()]
    # The number in "weed 2" is an index only if every line ends in one.
    numbered = all(line[-1].isdigit() for _, line in lines)
    if len(lines) == 1:
        lines = [(1, name) for name in re.split(r"[,;\t]", lines[0][1])]
    entries: list[Entry] = []
    columns: dict[str, int] = {}
    for at, line in lines:
        if len(line) > LONGEST_LINE:
            raise InputError(f"{path}, line {at}: too long for a class. Put one class on each line.")
        cells = _cells(line)
        if not any(cells) or (line.startswith("#") and not HEX.match(line)) or line.lower().startswith("sep="):
            continue
        if not columns and len(entries) <= 3 and "name" in (found := _columns(cells)):
            columns, entries = found, []  # whatever stood above the headings was a title
        elif entry := _by_heading(cells, columns) if len(columns) > 1 else _by_form(cells, numbered):
            entries.append(entry)
        else:
            raise InputError(
                f"{path}, line {at}: not a class name with a whole index or a colour. Write it like: 2, weed, #ff0000"
            )
    # Above lines that give values, a line that gives none is a title.
    return entries[next((at for at, entry in enumerate(entries) if entry[1:] != (None, None)), 0) :]


def note_look_alikes(source: Path, names: Sequence[str]) -> None:
    """Name the classes that are one slip of the finger or a plural apart, but not `weed 1` and `weed 2`."""
    owners: dict[str, str] = {}
    for name in names:
        key = name_key(name)
        if SHORTEST_COMPARED <= len(key) <= LONGEST_LINE and not re.search(r"\d| \w$", key):
            for variant in (key, *(key[:at] + key[at + 1 :] for at in range(len(key)))):
                if (other := owners.setdefault(variant, name)) != name:
                    note(f"{source}: {other!r} and {name!r} are two classes. If they are one, spell them alike.")


def _cells(line: str) -> list[str]:
    delimiter = next((mark for mark in "\t;|" if mark in line), ",")
    return [" ".join(cell.split()) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _columns(cells: list[str]) -> dict[str, int]:
    words = [cell.lower().replace("_", " ") for cell in cells]
    return {
        role: words.index(word)
        for role, spellings in HEADINGS.items()
        if (word := next((word for word in spellings if word in words), None))
    }


def _by_heading(cells: list[str], columns: dict[str, int]) -> Entry | None:
    cell = {role: cells[at] if at < len(cells) else "" for role, at in columns.items()}
    colour = [cell[role] for role in ("red", "green", "blue") if role in cell] or _words(cell.get("colour", ""))
    index = [cell["index"]] if "index" in cell else []
    return _entry(cell["name"], index, colour)


def _by_form(cells: list[str], numbered: bool) -> Entry | None:
    """Take numbers and colours from either end of the line; what is left is the name."""
    filled = [cell for cell in cells if cell]
    if len(filled) == 1 and re.fullmatch(r"[0-9]+" if numbered else r"[^0-9#:=]+ [0-9]+|[0-9]+", filled[0]):
        return Entry(filled[0], None, None)
    words, values = [word for cell in filled for word in _words(cell)], list[str]()
    while words and _is_value(words[0]):
        values.append(words.pop(0))
    first = len(values)
    while words and _is_value(words[-1]):
        values.insert(first, words.pop())
    if not values:
        return Entry(filled[0], None, None) if len(filled) == 1 else None
    hexes, numbers = [value for value in values if value[0] == "#"], [value for value in values if value[0] != "#"]
    if hexes or len(numbers) == 1:
        return _entry(" ".join(words), numbers, hexes)
    if len(numbers) == 4 and first == 3:
        return _entry(" ".join(words), numbers[3:], numbers[:3])
    return _entry(" ".join(words), numbers[:-3], numbers[-3:])


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\s,:=()\[\]]+", cell)


def _is_value(word: str) -> bool:
    return bool(NUMBER.fullmatch(word) or HEX.fullmatch(word))


def _entry(name: str, index: list[str], colour: list[str]) -> Entry | None:
    if not name or len(index) > 1 or not all(map(NUMBER.fullmatch, index)):
        return None
    number = int(float(index[0])) if index else None
    if len(colour) == 1 and HEX.fullmatch(code := "#" + colour[0].removeprefix("#")):
        return Entry(name, number, int(code[1:], 16))
    if len(colour) == 3 and all(NUMBER.fullmatch(part) and float(part) < 256 for part in colour):
        return Entry(name, number, int.from_bytes(bytes(int(float(part)) for part in colour), "big"))
    return None if colour else Entry(name, number, None)
