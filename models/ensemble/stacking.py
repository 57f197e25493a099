"""Guo and Wang's stack: the best frozen backbones, with XGBoost over their out-of-fold outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

from models.datasets.folds import assign_folds
from models.datasets.formats.folders import ClassSample
from models.datasets.splits import DataSet
from models.ensemble.backbones import Backbone
from models.ensemble.features import TRAINING_VIEWS, frozen_features
from models.ensemble.heads import Heads, train_heads

MEMBERS = 4
PATIENCE_ROUNDS = 100


@dataclass(frozen=True, slots=True)
class Candidate:
    backbone: Backbone
    heads: Heads
    out_of_fold: NDArray[np.float32]  # (training pictures, views, classes)
    on_val: NDArray[np.float32]  # (validation pictures, classes)

    def predict(self, samples: Sequence[ClassSample]) -> NDArray[np.float32]:
        return self.heads.predict(frozen_features(self.backbone, [sample.image for sample in samples])[:, 0])


@dataclass(frozen=True, slots=True)
class Stack:
    candidates: list[Candidate]  # best first
    trees: XGBClassifier

    @property
    def members(self) -> list[Candidate]:
        return self.candidates[:MEMBERS]

    def opinions(self) -> NDArray[np.float32]:
        """Return probabilities for each training picture, for a student to learn from.

        The trees were fitted to these pictures and mostly repeat their labels, so the members' doubts count as much.
        """
        views = np.mean([member.out_of_fold for member in self.members], axis=0)
        stacked = self.trees.predict_proba(stack_inputs(self.members)).reshape(views.shape)
        return ((views + stacked) / 2).mean(axis=1)


def labels_of(samples: Sequence[ClassSample]) -> NDArray[np.int64]:
    return np.array([sample.label for sample in samples], np.int64)


def train_stack(data: DataSet[ClassSample], backbones: Sequence[str], seed: int) -> Stack:
    labels, val_labels = labels_of(data.train), labels_of(data.val)
    folds = assign_folds(labels, data.classes, data.folder)
    candidates = []
    for name in backbones:
        backbone = Backbone(name)
        features = frozen_features(backbone, [sample.image for sample in data.train], TRAINING_VIEWS)
        heads, out_of_fold = train_heads(features, labels, folds, seed, f"{name}, fold")
        on_val = heads.predict(frozen_features(backbone, [sample.image for sample in data.val])[:, 0])
        candidates.append(Candidate(backbone, heads, out_of_fold, on_val))

    def rank(candidate: Candidate) -> tuple[int, float]:
        errors = int((candidate.on_val.argmax(axis=1) != val_labels).sum())
        return errors, log_loss(val_labels, candidate.on_val, labels=range(len(data.classes)))

    candidates.sort(key=rank)
    return Stack(candidates, train_trees(candidates[:MEMBERS], data, seed))


def stack_inputs(members: Sequence[Candidate]) -> NDArray[np.float32]:
    """Return a row of the members' out-of-fold probabilities for each view of each training picture."""
    return np.hstack([member.out_of_fold.reshape(-1, member.out_of_fold.shape[2]) for member in members])


def train_trees(members: Sequence[Candidate], data: DataSet[ClassSample], seed: int) -> XGBClassifier:
    trees = XGBClassifier(
        max_depth=15,
        learning_rate=0.01,
        n_estimators=2000,
        colsample_bytree=0.3,  # or every tree would split on the one best member, and the rest would have no say
        early_stopping_rounds=PATIENCE_ROUNDS,
        random_state=seed,
        n_jobs=torch.get_num_threads(),
    )
    validation = np.hstack([member.on_val for member in members]), labels_of(data.val)
    labels = labels_of(data.train).repeat(TRAINING_VIEWS)
    return trees.fit(stack_inputs(members), labels, eval_set=[validation], verbose=False)
