"""`train spores`. Groups of features earn their place by cross-validation on the training spores."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.vision.spores.features import Group
from models.datasets.folds import FOLDS, assign_folds
from models.datasets.formats.folders import read_class_set
from models.spores.network import Network, train_paper, train_steady
from models.spores.specimens import Specimens, collect_specimens
from models.training.options import TrainOptions

Trainer = Callable[[NDArray[np.float32], NDArray[np.int64]], Network]

RECIPES: dict[str, tuple[Group, ...]] = {
    "default": ("six", "shape", "texture", "patterns", "colour"),
    "no-colour": ("six", "shape", "texture", "patterns"),
    "paper": ("six",),
}
DENTS = 2


class TrainedSpores(NamedTuple):
    network: Network
    classes: tuple[str, ...]
    groups: tuple[Group, ...]
    specimens: Specimens
    tables: dict[str, list[list[Any]]]


def train(data: Path, options: TrainOptions) -> TrainedSpores:
    if options.recipe not in RECIPES:
        raise InputError(f"--recipe {options.recipe}: spores have no such recipe. Choose from {', '.join(RECIPES)}.")
    if options.start_from or options.others:
        raise InputError("--start-from and --others do not apply to spores. Leave them out.")
    data_set = read_class_set(data)
    classes, groups = data_set.classes, RECIPES[options.recipe]
    if len(classes) < 2:
        raise InputError(f"{data}: has only the class {classes[0]}. Add a folder for at least one more.")
    specimens = collect_specimens(data_set, groups, 0 if options.recipe == "paper" else DENTS)
    learn = partial(train_paper if options.recipe == "paper" else train_steady, classes=len(classes), seed=options.seed)
    tables: dict[str, list[list[Any]]] = {}
    if options.recipe != "paper":
        groups, tried = choose_groups(specimens, assign_folds(specimens.labels, classes, data, "spores"), learn)
        rows = [[" + ".join(each), round(right, 3), "yes" if each == groups else ""] for each, right in tried.items()]
        tables[f"{FOLDS}-fold cross-validation on the training spores"] = [["features", "accuracy", "used"], *rows]
    if specimens.empty:
        tables["Left out: no whole spore found"] = [["picture"], *([str(p.relative_to(data))] for p in specimens.empty)]
    network = train_on_views(learn, specimens.table(groups), specimens.labels)
    return TrainedSpores(network, classes, groups, specimens, tables)


def train_on_views(train: Trainer, features: NDArray[np.float32], labels: NDArray[np.int64]) -> Network:
    return train(features.reshape(-1, features.shape[2]), labels.repeat(features.shape[1]))


def cross_validate(specimens: Specimens, groups: tuple[Group, ...], folds: NDArray[np.int64], train: Trainer) -> float:
    """Return the share of spores that a network trained without their fold gets right."""
    features, labels = specimens.table(groups), specimens.labels
    right = 0
    for fold in range(FOLDS):
        held = folds == fold
        network = train_on_views(train, features[~held], labels[~held])
        right += int((network.cosines(features[held, 0]).argmax(axis=1) == labels[held]).sum())
    return right / len(labels)


def choose_groups(
    specimens: Specimens, folds: NDArray[np.int64], train: Trainer
) -> tuple[tuple[Group, ...], dict[tuple[Group, ...], float]]:
    """Keep the paper's six and drop each other group that does harm. Also return the accuracy of every set tried."""
    kept = tuple(specimens.features)
    tried = {groups: cross_validate(specimens, groups, folds, train) for groups in [*((one,) for one in kept), kept]}
    for group in kept[1:]:
        rest = tuple(other for other in kept if other != group)
        tried[rest] = cross_validate(specimens, rest, folds, train)
        if tried[rest] > tried[kept]:
            kept = rest
    return kept, tried
