"""Training, validation and test parts of a data set."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from edge.errors import InputError

Sample = TypeVar("Sample")

SPLITS = {
    **dict.fromkeys(("train", "training", "train2017"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "val2017"), "val"),
    **dict.fromkeys(("test", "testing", "test2017"), "test"),
}
HELD_OUT_SHARE = 0.15
LONGEST_RUN = 50


@dataclass(frozen=True)
class DataSet(Generic[Sample]):
    folder: Path
    classes: tuple[str, ...]
    train: list[Sample]
    val: list[Sample]
    test: list[Sample]
    given: tuple[str, ...] = ()  # the splits that the folder itself names; the others were cut here

    def split(self, name: str) -> list[Sample]:
        """Return a split that has samples, or "all" of them."""
        splits = {"train": self.train, "val": self.val, "test": self.test, "all": self.train + self.val + self.test}
        if samples := splits.get(SPLITS.get(name.lower(), name.lower())):
            return samples
        present = ", ".join(split for split, samples in splits.items() if samples)
        raise InputError(f"{self.folder}: has no {name} split. Choose one of: {present}.")

    def to_score(self, name: str | None) -> list[Sample]:
        """Return the named split; with no name, the test split that the folder names, else val, else everything."""
        return self.split(name or next((split for split in ("test", "val") if split in self.given), "all"))


def split_folders(folder: Path) -> dict[str, Path]:
    """Return the sub-folders that are named for a split."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder. Give the folder that holds the data set.")
    found: dict[str, Path] = {}
    for child in sorted(folder.iterdir()):
        if child.is_dir() and (split := SPLITS.get(child.name.lower())):
            if split in found:
                raise InputError(f"{folder}: both {found[split].name} and {child.name} name a split. Keep one.")
            found[split] = child
    return found


def make_data_set(
    folder: Path,
    classes: Sequence[str],
    given: Mapping[str, Sequence[Sample]],
    group: Callable[[Sample], Hashable] | None = None,
) -> DataSet[Sample]:
    """Keep the given splits, and cut a missing validation split from the training one.

    Samples under any other key have no split yet. Each `group`, such as a class, gives its own share.
    """
    train, val, test = (list(given.get(split, ())) for split in ("train", "val", "test"))
    named = tuple(split for split in ("train", "val", "test") if given.get(split))
    train += [sample for split, samples in given.items() if split not in SPLITS.values() for sample in samples]
    if not (train or val or test):
        raise InputError(f"{folder}: holds no labelled pictures. docs/teach/labels.md shows the layouts that are read.")
    if not val:
        train, val = _hold_out(train, group)
    return DataSet(folder, tuple(classes), train, val, test, named)


def _hold_out(samples: list[Sample], group: Callable[[Sample], Hashable] | None) -> tuple[list[Sample], list[Sample]]:
    """Set aside evenly spaced runs of neighbours. A random choice would put overlapping frames on both sides."""
    groups = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[group(sample) if group else None].append(index)
    held: set[int] = set()
    for members in groups.values():
        if len(members) < 2:
            continue
        count = max(1, round(HELD_OUT_SHARE * len(members)))
        runs = max(min(3, count // 2), -(-count // LONGEST_RUN))
        for run in range(runs):
            end = len(members) * (run + 1) // runs
            held.update(members[end - (count * (run + 1) // runs - count * run // runs) : end])
    return [s for i, s in enumerate(samples) if i not in held], [s for i, s in enumerate(samples) if i in held]
