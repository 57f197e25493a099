"""Which groups of features earn their place, by cross-validation on the training spores."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edge.vision.spores.features import Group
from models.datasets.folds import FOLDS
from models.spores.network import Network
from models.spores.specimens import Specimens

Trainer = Callable[[NDArray[np.float32], NDArray[np.int64]], Network]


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
