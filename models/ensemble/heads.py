"""A frozen backbone's trained part: one linear head for each fold."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from models.datasets.folds import FOLDS
from models.training.loop import Schedule, fit

STEPS = 1000
BATCH = 64
RATE = 1e-3
DECAY = 0.01
INPUT_SPREAD = 0.3  # with thousands of features at full size, Adam's steps at this rate are too coarse
SMOOTHING = 0.2  # with hard labels the loss is near 0 at once, and the head stops learning from most pictures


class Heads(nn.Module):
    """Features to probabilities, averaged over the folds' heads."""

    def __init__(self, heads: list[nn.Linear]) -> None:
        super().__init__()
        self.folds = nn.ModuleList(heads)

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([head(features).softmax(-1) for head in self.folds]).mean(0)

    @torch.no_grad()
    def predict(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return self(torch.from_numpy(features)).numpy()


def train_heads(
    features: NDArray[np.float32], labels: NDArray[np.int64], folds: NDArray[np.int64], seed: int, label: str
) -> tuple[Heads, NDArray[np.float32]]:
    """Return the heads, and (pictures, views, classes) from the head that saw no view of that picture."""
    classes = int(labels.max()) + 1
    heads, out_of_fold = [], np.empty((*features.shape[:2], classes), np.float32)
    for fold in range(FOLDS):
        held = folds == fold
        rows, targets = torch.from_numpy(features[~held]).flatten(0, 1), labels[~held].repeat(features.shape[1])
        schedule = Schedule(STEPS, seed=seed, checks=1)
        heads.append(_train_head(rows, torch.tensor(targets), classes, schedule, f"{label} {fold + 1}"))
        out_of_fold[held] = Heads(heads[-1:]).predict(features[held])
    return Heads(heads), out_of_fold


def _train_head(rows: Tensor, labels: Tensor, classes: int, schedule: Schedule, label: str) -> nn.Linear:
    mean, spread = rows.mean(0), rows.std(0)
    spread += 0.05 * spread.mean() + 1e-6  # a channel that hardly fires in training must not be magnified
    spread /= INPUT_SPREAD
    rows.sub_(mean).div_(spread)  # in place, since they are the largest thing in memory
    head = nn.Linear(rows.shape[1], classes)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)

    def next_loss() -> Tensor:
        picks = torch.randint(len(rows), (BATCH,))
        loss = functional.cross_entropy(head(rows[picks]), labels[picks], label_smoothing=SMOOTHING)
        return loss + DECAY * head.weight.square().sum()

    fit(head, torch.optim.Adam(head.parameters(), RATE, fused=True), next_loss, None, schedule, label)
    head.requires_grad_(False)
    head.weight /= spread
    head.bias -= head.weight @ mean
    return head
