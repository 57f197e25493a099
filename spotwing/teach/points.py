"""Answers as a CSV file with the header `photo,x,y,class`."""

import csv
import difflib
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from edge.class_names import GROUND_NAMES, class_index, name_key
from edge.errors import InputError
from edge.files import read_text, replacing

SOIL, WEED = "soil", "weed"
HEADINGS = {"photo": ("photo", "image", "file", "filename"), "x": ("x",), "y": ("y",), "class": ("class", "label")}
MOST_ANSWERS = 2000  # the classifier's time grows with the cube of their number
MOST_WEEDS = 6
NO_ANSWER = {"unknown", "unsure", "not sure", "skip", "unlabelled", "unlabeled", "none", "null", "nan", "na", "n/a"}
FORMULA_MARKS = ("=", "+", "-", "@")
NUMBER = re.compile(r"[+-]?\d+(?:([.,])\d*)?(?:e[+-]?\d+)?", re.IGNORECASE)
GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")


class Answer(NamedTuple):
    photo: str
    x: int  # a pixel of the upright photo
    y: int
    class_name: str
    origin: str = ""  # the file and line, for messages


def read_points(path: Path, known: Sequence[str]) -> list[Answer]:
    """Return the answers, with each class under one spelling. `known` are soil, the crop, then any weeds so far."""
    rows = _rows(path)
    if len(rows) > MOST_ANSWERS:
        raise InputError(f"{path}: has {len(rows)} points, and the limit is {MOST_ANSWERS}. About 50 are enough.")
    # 1.234 may be 1234 as a spreadsheet groups it, unless some other number shows that the mark is a decimal one.
    numbers = [text for _, (_, x, y, _) in rows for text in (x, y) if not GROUPED.fullmatch(text)]
    decimal_marks = {found[1] for text in numbers if (found := NUMBER.fullmatch(text)) and found[1]}
    answers, classes = list[Answer](), list(known)
    for origin, (photo, x, y, name) in rows:
        if not photo:
            raise InputError(f"{origin}: names no photo. Fill it in, or remove the line.")
        column, row = (_pixel(text, decimal_marks, origin) for text in (x, y))
        name = class_named(unicodedata.normalize("NFKC", name).removesuffix("."), classes, origin)
        answers.append(Answer(photo.replace("\\", "/").removeprefix("./"), column, row, name, origin))
    if len(answers) > 2 and all(max(answer.x, answer.y) <= 1 for answer in answers):
        raise InputError(f"{path}: x and y are all between 0 and 1. Give pixels, not shares of the photo.")
    return answers


def write_points(path: Path, answers: Iterable[Answer]) -> None:
    """The file is on the disk, whole, when this returns."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADINGS)
        for photo, x, y, class_name, _ in answers:
            writer.writerow([f"./{photo}" if photo.startswith(FORMULA_MARKS) else photo, x, y, class_name])
        file.flush()
        os.fsync(file.fileno())


def class_named(name: str, classes: list[str], origin: str) -> str:
    """Return the class that a name stands for. A new name is a weed, and joins `classes`: soil, the crop, weeds."""
    key = name_key(name)
    if (index := class_index(name, classes)) is not None:
        return classes[index]
    if key in (*GROUND_NAMES, "no plant", "crop"):
        return classes[key == "crop"]
    check_name(name, origin)
    # Any other name is sprayed, so a slip of the pen must not make one.
    if near := difflib.get_close_matches(key, [*map(name_key, classes[:2]), "crop"], n=1, cutoff=0.75):
        raise InputError(f"{origin}: {name} would be taught as a weed. Write {near[0]}, or a name less like it.")
    if len(classes) - 2 >= MOST_WEEDS:
        raise InputError(f"{origin}: {name} is one more than the {MOST_WEEDS} kinds of weed allowed. Call it {WEED}.")
    classes.append(WEED if key == WEED else name)
    return classes[-1]


def check_name(name: str, origin: str) -> None:
    """Refuse what is no answer, and what the lists of classes in a data set cannot hold."""
    if not re.fullmatch(r"[^\W\d_][\w .'-]{0,59}", name) or name_key(name) in NO_ANSWER:
        raise InputError(f"{origin}: {name!r} is not the name of a plant. Give one that starts with a letter.")


def classes_of(answers: Iterable[Answer], crop: str) -> tuple[str, ...]:
    """Return soil, the crop, then the weeds that have been named."""
    return tuple(dict.fromkeys([SOIL, crop, *(answer.class_name for answer in answers)]))


def check_contradictions(answers: Sequence[Answer]) -> None:
    first: dict[tuple[str, int, int], Answer] = {}
    for answer in answers:
        if (other := first.setdefault(answer[:3], answer)).class_name != answer.class_name:
            raise InputError(
                f"{answer.origin}: calls ({answer.x}, {answer.y}) of {answer.photo} {answer.class_name}, which "
                f"contradicts {other.origin}, where it is {other.class_name}. Remove the wrong one."
            )


def lacking(answers: Iterable[Answer], crop: str) -> str | None:
    """Return why nothing can be trained on these answers, if so."""
    named = {answer.class_name for answer in answers} - {SOIL}
    if crop not in named:
        return f"No answer says {crop}. Point out some of it; for fallow ground, use the built-in model plants."
    if named == {crop}:
        return "No answer says weed. Point out some weeds, adding photos of a weedy part of the field if need be."
    return None


def _rows(path: Path) -> list[tuple[str, list[str]]]:
    """Return each line's place, and its cells in the order of HEADINGS. What stands above the header is a title."""
    text = unicodedata.normalize("NFC", read_text(path, limit_mb=2))
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Save it again as CSV.") from error
        for start, (_, header) in enumerate(lines):
            if columns := _columns(header, path):
                return [
                    _cells(f"{path}, line {number}", cells, header, columns)
                    for number, cells in lines[start + 1 :]
                    if any(cells) and cells != header
                ]
    raise InputError(f"{path}: has no header. Start it with the line: {','.join(HEADINGS)}")


def _columns(header: list[str], path: Path) -> list[int]:
    keys = list(map(name_key, header))
    names = [next((name for name in spellings if name in keys), None) for spellings in HEADINGS.values()]
    if None in names:
        return []
    if twice := [name for name in names if name and keys.count(name) > 1]:
        raise InputError(f"{path}: has two columns named {twice[0]}. Remove one.")
    return [keys.index(name) for name in names if name]


def _cells(origin: str, cells: list[str], header: list[str], columns: list[int]) -> tuple[str, list[str]]:
    if len(cells) <= max(columns) or any(cells[len(header) :]):
        raise InputError(f"{origin}: has {len(cells)} cells under {len(header)} headings. Give photo, x, y and class.")
    return origin, [cells[column] for column in columns]


def _pixel(text: str, decimal_marks: set[str], origin: str) -> int:
    found = NUMBER.fullmatch(text)
    if not found or not math.isfinite(value := float(text.replace(",", "."))):
        raise InputError(f"{origin}: {text!r} is not a number of pixels. Correct it, or remove the line.")
    if GROUPED.fullmatch(text) and found[1] not in decimal_marks:
        raise InputError(f"{origin}: {text} could be a fraction or thousands. Save it without digit grouping.")
    return math.floor(value)
