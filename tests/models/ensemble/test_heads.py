from pathlib import Path

import numpy as np
import pytest
import torch

from models.datasets.folds import assign_folds
from models.ensemble import heads
from models.ensemble.calibration import fit_temperature


def test_folds_are_runs_of_neighbours_within_each_class():
    labels = np.array([0] * 10 + [1] * 5)
    assert assign_folds(labels, ["a", "b"], Path()).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 1, 2, 3, 4]


def test_out_of_fold_outputs_know_nothing_of_a_picture_or_its_copies(monkeypatch):
    """Random labels can only be learned by heart, so any skill out of fold would be a leak."""
    monkeypatch.setattr(heads, "STEPS", 40)
    random = np.random.default_rng(0)
    labels = random.integers(2, size=200)
    copies = random.standard_normal((200, 1, 600), np.float32).repeat(4, axis=1)
    trained, out_of_fold = heads.train_heads(copies, labels, assign_folds(labels, ["a", "b"], Path()), 0, "test")
    assert (trained.predict(copies[:, 0]).argmax(axis=1) == labels).mean() > 0.9
    assert (out_of_fold.argmax(axis=2) == labels[:, None]).mean() < 0.62


@pytest.mark.parametrize("overstated", [0.4, 3.0])
def test_the_temperature_undoes_a_known_overstatement(overstated):
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 4)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert fit_temperature(overstated * logits, labels, len(labels)) == pytest.approx(overstated, rel=0.06)


def test_twenty_right_answers_do_not_make_a_score_of_one():
    labels = torch.arange(20) % 2
    logits = torch.eye(2)[labels]
    assert 0.9 < (logits / fit_temperature(logits, labels, 20)).softmax(1).max() < 0.99
