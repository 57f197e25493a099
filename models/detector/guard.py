"""Makes a weed detector say which ground is unlike its training, by its novelty."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.detector.batches import Augmentation, Batches
from models.detector.chips import Chips, as_input
from models.training.loop import Schedule, fit
from models.training.negatives import negatives
from models.training.out_of_distribution import OutOfDistribution

USUAL_GROUND = Augmentation((0.8, 1.3), turned_share=0.3, camera_faults=True)
UNFAMILIAR_SHARE = 0.005  # of the data set's own ground
ROUNDS, BATCH = 32, 8
HEAD_WIDTH, HEAD_STEPS = 32, 400


class Guarded(nn.Module):
    """A detector with a second output, (rows, columns) of 32 px cells, which is above 0 on unfamiliar ground."""

    def __init__(self, network: nn.Module, chips: Chips, held_out: Chips) -> None:
        super().__init__()
        self.network = network.cpu().eval()
        batches, side_px = Batches(chips, USUAL_GROUND, torch.device("cpu")), held_out.pixels.shape[1]
        rounds = min(ROUNDS, len(chips.truths))
        usual, unfamiliar = [], []
        with torch.no_grad():
            for _ in range(rounds):
                rgb = batches.draw(BATCH, side_px)[0]
                usual.append(_pooled(network.features(rgb)))
                unfamiliar.append(_pooled(network.features(negatives(255 * rgb, BATCH) / 255)))
        self.head = _train_head(torch.cat([deep for _, deep in usual]), torch.cat([deep for _, deep in unfamiliar]))
        with torch.no_grad():
            self.novelty = OutOfDistribution([self._answer(*features) for features in usual])
            pixels = held_out.pixels[:: -(-len(held_out.pixels) // (ROUNDS * BATCH))]
            unseen = [_pooled(network.features(as_input(chip[None]))) for chip in pixels]
            levels = [torch.cat([self.novelty(*self._answer(*one)) for one in part]) for part in (usual, unseen)]
            self.most_novelty = max(float(level.quantile(1 - UNFAMILIAR_SHARE)) for level in levels)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(rgb)
        return self.network.table(features), self.novelty(*self._answer(*_pooled(features)))[0, 0] - self.most_novelty

    def _answer(self, shallow: Tensor, deep: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(deep), shallow


def _pooled(features: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the finest features, and those of every stride together, both on the coarsest grid."""
    fine, middle = functional.avg_pool2d(features[0], 4), functional.avg_pool2d(features[1], 2)
    return fine, torch.cat([fine, middle, features[2]], 1)


def _train_head(usual: Tensor, unfamiliar: Tensor) -> nn.Module:
    channels = usual.shape[1]
    head = nn.Sequential(
        nn.BatchNorm2d(channels), nn.Conv2d(channels, HEAD_WIDTH, 1), nn.ReLU(), nn.Conv2d(HEAD_WIDTH, 1, 1)
    )

    def next_loss() -> Tensor:
        rows = torch.randint(len(usual), (BATCH,))
        of_usual, of_novel = head(torch.cat([usual[rows], unfamiliar[rows]])).chunk(2)
        return functional.softplus(of_usual).mean() + functional.softplus(-of_novel).mean()

    fit(head, torch.optim.AdamW(head.parameters(), 5e-3), next_loss, None, Schedule(HEAD_STEPS, checks=1), "guard")
    return head
