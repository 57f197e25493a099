"""The novelty of each cell, how unlike the training's ground it is, from two scores that fail on different things.

The network's own head has learnt to notice negatives. The Mahalanobis distance of its shallow features needs no
examples at all, and notices colours and textures that the field never had. Deep features would not do: to them a rare
weed is as odd as an orchard.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_NEAR_CELLS, _WIDE_CELLS = 3, 7  # together they reach four cells to each side, which every network's margin covers
_RIDGE = 1e-3  # of the mean variance, so that a silent channel does not magnify int8's rounding


class OutOfDistribution(nn.Module):
    """Fitted to pairs of a network's head logits and shallow features on its training ground, where it averages 0."""

    def __init__(self, answers: Sequence[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.pool = answers[0][1].shape[2] // answers[0][0].shape[2]
        answers = [(head, functional.avg_pool2d(shallow, self.pool)) for head, shallow in answers]
        textures = [_smooth(shallow, _NEAR_CELLS).transpose(0, 1).flatten(1) for _, shallow in answers]
        samples = torch.cat(textures, 1).double()
        variances, axes = torch.linalg.eigh(samples.cov())
        whitening = (axes / (variances.abs() + _RIDGE * variances.mean() + 1e-12).sqrt()).T
        self.whiten = nn.Conv2d(len(samples), len(samples), 1).requires_grad_(False)
        self.whiten.weight.copy_(whitening[..., None, None])
        self.whiten.bias.copy_(-whitening @ samples.mean(1))
        spreads, means = torch.std_mean(torch.cat([self._scores(*answer) for answer in answers]), (0, 2, 3))
        self.combine = nn.Conv2d(2, 1, 1).requires_grad_(False)
        self.combine.weight.copy_((1 / (spreads + 1e-3)).view(1, 2, 1, 1))
        self.combine.bias.copy_(-(means / (spreads + 1e-3)).sum())

    def forward(self, head: Tensor, shallow: Tensor) -> Tensor:
        """Take shallow features that are already averaged over squares of `pool`."""
        return self.combine(self._scores(head, shallow))

    def _scores(self, head: Tensor, shallow: Tensor) -> Tensor:
        white = self.whiten(_smooth(shallow, _NEAR_CELLS))
        distance = ((white * white).mean(1, keepdim=True) + 1e-3).log()
        return torch.cat([_smooth(distance, _WIDE_CELLS), _smooth(head, _NEAR_CELLS)], 1)


def _smooth(cells: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(cells, side, 1, side // 2, count_include_pad=False)
