import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from edge.errors import InputError
from models.training import loop
from models.training.checkpoints import Checkpoints
from models.training.loop import Schedule, fit

SCHEDULE = Schedule(steps=60, checks=6, average=0.9)


def learn_line(schedule=SCHEDULE, checkpoints=None, validate=None, spoil=lambda call, loss: loss):
    """Fit y = 3x - 1. `spoil` may change the loss of each call, or raise."""
    torch.manual_seed(0)
    model, calls = nn.Linear(1, 1), itertools.count(1)

    def next_loss():
        x = torch.randn(16, 1)
        return spoil(next(calls), (model(x) - (3 * x - 1)).square().mean())

    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.5)
    outcome = fit(model, optimizer, next_loss, validate, schedule, checkpoints=checkpoints)
    return SimpleNamespace(line=(model.weight.item(), model.bias.item()), outcome=outcome, calls=next(calls) - 1)


def interrupt_at(step):
    def spoil(call, loss):
        if call == step:
            raise KeyboardInterrupt
        return loss

    return spoil


def test_it_finds_the_line_and_reports_progress(capsys):
    assert learn_line().line == pytest.approx((3, -1), abs=0.01)
    assert "100%, step 60" in capsys.readouterr().err


def test_the_seed_decides_the_result():
    first, again, other = (learn_line(Schedule(steps=5, seed=seed)).line for seed in (1, 1, 2))
    assert first == again != other


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    with pytest.raises(InputError, match=r"interrupted at step 24\. Run the same command again"):
        learn_line(checkpoints=Checkpoints(tmp_path), spoil=interrupt_at(25))
    resumed = learn_line(checkpoints=Checkpoints(tmp_path))
    assert resumed.calls == 40
    assert resumed.line == learn_line().line


def test_a_finished_stage_is_not_trained_again_unless_the_data_differs_or_resuming_is_off(tmp_path):
    first = learn_line(checkpoints=Checkpoints(tmp_path, np.arange(3)))
    again = learn_line(checkpoints=Checkpoints(tmp_path, np.arange(3)))
    assert (again.calls, again.line) == (0, first.line)
    assert learn_line(checkpoints=Checkpoints(tmp_path, np.arange(4))).calls == 60
    assert learn_line(checkpoints=Checkpoints(tmp_path, np.arange(3), resume=False)).calls == 60


def test_divergence_stops_the_run_and_keeps_the_last_sound_checkpoint(tmp_path):
    with pytest.raises(InputError, match="diverged by step 30"):
        learn_line(checkpoints=Checkpoints(tmp_path), spoil=lambda call, loss: loss * np.nan if call == 23 else loss)
    assert learn_line(checkpoints=Checkpoints(tmp_path)).line == learn_line().line


def test_a_damaged_checkpoint_is_named(tmp_path):
    learn_line(checkpoints=Checkpoints(tmp_path))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=f"{path.name}: this checkpoint is damaged"):
        learn_line(checkpoints=Checkpoints(tmp_path))


def test_it_stops_early_and_keeps_the_weights_that_validated_best():
    scores, slopes = iter([0.1, 0.5, 0.3, 0.4, 0.9]), []

    def validate(model):
        slopes.append(model.weight.item())
        return next(scores)

    run = learn_line(Schedule(steps=20, checks=10, patience=2), validate=validate)
    assert (run.outcome.steps, run.outcome.score) == (8, 0.5)
    assert run.line[0] == slopes[1] != slopes[-1]


def test_a_slow_machine_ends_on_time(monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))  # a second a step
    run = learn_line(Schedule(steps=10_000, minutes=1))
    assert run.outcome.steps == 61
    assert run.line == pytest.approx((3, -1), abs=0.01)


def test_a_frozen_normalisation_keeps_its_statistics():
    model = nn.Sequential(nn.BatchNorm1d(1).requires_grad_(False), nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model[1].parameters(), 0.01)
    fit(model, optimizer, lambda: model(5 + torch.randn(8, 1)).square().mean(), None, Schedule(steps=5))
    assert model[0].running_mean.item() == 0
