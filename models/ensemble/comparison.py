"""The paper's comparison: each network alone, two to four together, and other learners on top."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from models.datasets.formats.folders import ClassSample
from models.datasets.splits import DataSet
from models.ensemble.features import TRAINING_VIEWS
from models.ensemble.stacking import Stack, labels_of, stack_inputs, train_trees
from models.evaluation.confusion import class_scores, confusion


def compare(stack: Stack, data: DataSet[ClassSample], samples: Sequence[ClassSample], seed: int) -> list[list[object]]:
    """Return a header and a row of scores on `samples` for each model. Nothing is chosen by them."""
    members = stack.members
    outputs = [candidate.predict(samples) for candidate in stack.candidates]
    guesses: dict[str, NDArray[np.integer]] = {
        candidate.backbone.name + (" (member)" if rank < len(members) else ""): output.argmax(axis=1)
        for rank, (candidate, output) in enumerate(zip(stack.candidates, outputs, strict=True))
    }
    for count in range(2, len(members) + 1):
        trees = stack.trees if count == len(members) else train_trees(members[:count], data, seed)
        guesses[f"best {count}, XGBoost"] = trees.predict(np.hstack(outputs[:count]))
    learners = {
        "logistic regression": LogisticRegression(max_iter=1000),
        "decision tree": DecisionTreeClassifier(random_state=seed),
        "random forest": RandomForestClassifier(random_state=seed),
        "SVM": SVC(),
    }
    for name, learner in learners.items():
        learner.fit(stack_inputs(members), labels_of(data.train).repeat(TRAINING_VIEWS))
        guesses[f"best {len(members)}, {name}"] = learner.predict(np.hstack(outputs[: len(members)]))

    rows: list[list[object]] = [["model", "accuracy", "precision", "recall", "macro-F1"]]
    for name, guess in guesses.items():
        scores = class_scores(confusion(labels_of(samples), guess, len(data.classes)))
        rows.append([name, *(round(scores[key], 4) for key in ("accuracy", "precision", "recall", "macro_f1"))])
    return rows
