"""Discriminative tuning: words, projections, leaves and weights all descend the conditional likelihood."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.vision.spn.features import SOFTENING
from edge.vision.spn.words import cut_patches
from models.spn.crops import VIEW_PX, Crop, CropSampler
from models.spn.dictionary import chain
from models.spn.network import LOG_ROOT_TWO_PI, Array, Leaf, Node, Product, Sum, TrainedHead, walk, whitener
from models.spn.structure import Growth, learn_networks
from models.training.loop import Schedule, fit

LEARNING_RATE, DECAY = 0.007, 0.2
FACTORISED_SHARE = 0.3  # of the steps come before structure learning, so that it sees meaningful variables
SAMPLE_BATCHES = 40  # for the features' scale and for structure learning
BATCH_VIEWS = 5
CENTRING_RATE = 0.05  # features drift as the words are tuned
# A little of the plain likelihood keeps each network on its own class's rows, so that its density means something.
GENERATIVE = 0.02


def tune(examples: nn.Module, widths: Sequence[int], schedule: Schedule, rng: np.random.Generator) -> TrainedHead:
    """Tune factorised networks, learn a structure on the variables that they led to, and tune that.

    Each call of `examples` gives a batch of features (rows, width) and truth (rows, answers).
    """

    @torch.no_grad()
    def sample() -> tuple[Tensor, ...]:
        return tuple(map(torch.cat, zip(*(examples() for _ in range(SAMPLE_BATCHES)), strict=True)))

    def descend(share: float, stage: Schedule, label: str) -> None:
        model = nn.ModuleList([examples, head])
        decayed = [*examples.parameters(), *head.layers.parameters()]
        groups = [{"params": decayed, "weight_decay": DECAY}, {"params": [*head.networks.parameters(), head.priors]}]
        optimizer = torch.optim.AdamW(groups, LEARNING_RATE, (0.9, 0.99), weight_decay=0, fused=True)
        steps, minutes = max(1, round(share * stage.steps)), stage.minutes and share * stage.minutes
        stage = replace(stage, steps=steps, minutes=minutes, checks=1)
        torch.set_flush_denormal(True)  # far-off densities underflow, and such numbers make arithmetic crawl
        try:
            fit(model, optimizer, lambda: head.loss(*examples()), None, stage, label)
        finally:
            torch.set_flush_denormal(False)

    torch.manual_seed(schedule.seed)
    features, truth = sample()
    head = TunableHead(features, truth, widths)
    descend(FACTORISED_SHARE, replace(schedule, decay="constant"), "factorised networks")
    features, truth = sample()
    roots = learn_networks(head.project(features).detach().numpy(), truth.numpy(), Growth(), rng)
    head.networks = TunableNetworks(roots, widths[-1])
    descend(1 - FACTORISED_SHARE, schedule, "learned networks")
    return head.finished()


class TunableWords(nn.Module):
    """Batches from new views. Words are tuned in their whitened space, so that one learning rate suits them all."""

    def __init__(self, views: CropSampler, words: Sequence[tuple[Array, Array]]) -> None:
        super().__init__()
        self.source, self.whitenings = views, [white for white, _ in words]
        self.codes = nn.ParameterList(torch.tensor(code).float() for _, code in words)

    def dictionaries(self) -> list[Array]:
        return [chain(white, code.detach().numpy()) for white, code in zip(self.whitenings, self.codes, strict=True)]

    def forward(self) -> tuple[Tensor, Tensor]:
        views = [self.source.draw(VIEW_PX) for _ in range(BATCH_VIEWS)]
        return self.describe(views), torch.from_numpy(np.concatenate([view.truth for view in views]))

    def describe(self, views: Sequence[Crop]) -> Tensor:
        """Return what the runtime's `describe` does, for views of one size, with gradients."""
        layout, segments = self.source.layout, [view.segments for view in views]
        sizes = torch.from_numpy(np.stack([each.sizes for each in segments]))
        places, sums = segments[0].sizes.size + 1, []
        bins = torch.cat([torch.from_numpy(each.voters).flatten() + places * at for at, each in enumerate(segments)])
        for level, (side, white, code) in enumerate(zip(layout.patch_sides, self.whitenings, self.codes, strict=True)):
            patches = np.concatenate([cut_patches(each.levels[level], side, *each.voters.shape) for each in segments])
            folded = torch.from_numpy(white) @ code[:-1]
            codes = torch.addmm(folded[-1] + code[-1], torch.from_numpy(patches), folded[:-1]).relu_()
            sums.append(codes.new_zeros(len(views) * places, codes.shape[1]).index_add_(0, bins.long(), codes))
        grid = torch.cat(sums, 1).view(len(views), places, -1)[:, :-1].unflatten(1, sizes.shape[1:3])
        means = [_around(grid, steps) / _around(sizes, steps).clamp(min=1) for steps in (0, *layout.context_steps)]
        return (torch.cat(means, 3) + SOFTENING).sqrt().sqrt().flatten(0, 2)


def _around(grid: Tensor, steps: int) -> Tensor:
    pooled = functional.avg_pool2d(grid.permute(0, 3, 1, 2), 2 * steps + 1, 1, steps, divisor_override=1)
    return pooled.permute(0, 2, 3, 1)


class TunableHead(nn.Module):
    """Starts from random projections and fully factorised networks."""

    def __init__(self, features: Tensor, truth: Tensor, widths: Sequence[int]) -> None:
        super().__init__()
        self.centre, self.scale = features.mean(0), 1 / (features.std(0) + 0.05)
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise((features.shape[1], *widths)))
        self.priors = nn.Parameter(((truth.sum(0) + 1) / (truth.sum() + 1)).log())
        scopes = [(index,) for index in range(widths[-1])]
        roots = [Product(tuple(Leaf(scope, np.zeros(1), 2 * np.eye(1)) for scope in scopes)) for _ in self.priors]
        self.networks = TunableNetworks(roots, widths[-1])

    def project(self, features: Tensor) -> Tensor:
        rows = (features - self.centre) * self.scale
        for layer in self.layers[:-1]:
            rows = layer(rows).relu()
        return self.layers[-1](rows)

    def loss(self, features: Tensor, truth: Tensor) -> Tensor:
        self.centre.lerp_(features.detach().mean(0), CENTRING_RATE)
        variables, truth = self.project(features), truth / truth.sum().clamp(min=1)
        telling = functional.cross_entropy(self.networks(variables) + self.priors, truth, reduction="sum")
        # This part stops at the networks: the projection could satisfy it by shrinking every row to a point.
        return telling - GENERATIVE / variables.shape[1] * (self.networks(variables.detach()) * truth).sum()

    @torch.no_grad()
    def finished(self) -> TrainedHead:
        standardise = torch.vstack([self.scale.diag(), -self.centre * self.scale]).numpy()
        first, *rest = (torch.vstack([layer.weight.T, layer.bias]).numpy() for layer in self.layers)
        return TrainedHead([chain(standardise, first), *rest], self.networks.finished(), self.priors.detach().numpy())


class TunableNetworks(nn.Module):
    """Densities wherever tuning moves them: a leaf is a triangle with a positive diagonal, a sum a softmax."""

    def __init__(self, roots: Sequence[Node], variables: int) -> None:
        super().__init__()
        self.roots, nodes = roots, [node for root in roots for node in walk(root)]
        self.leaves = [node for node in nodes if isinstance(node, Leaf)]
        self.logits = {n: nn.Parameter(torch.tensor(n.weights).float().log()) for n in nodes if isinstance(n, Sum)}
        self.sums = nn.ParameterList(self.logits.values())
        self.sizes = [len(leaf.scope) for leaf in self.leaves]
        picks = [np.eye(variables)[list(leaf.scope)] for leaf in self.leaves]
        triangles = np.vstack([whitener(leaf.covariance) @ pick for leaf, pick in zip(self.leaves, picks, strict=True)])
        self.diagonal = torch.tensor(np.vstack(picks)).float()
        self.below = torch.tensor(np.vstack([np.tri(len(pick), k=-1) @ pick for pick in picks])).float()
        self.membership = torch.eye(len(picks)).repeat_interleave(torch.tensor(self.sizes), 1)
        self.triangles = nn.Parameter(torch.tensor(triangles).float())
        self.log_scales = nn.Parameter((self.triangles.detach() * self.diagonal).sum(1, keepdim=True).log())
        shifts = np.concatenate([-whitener(leaf.covariance) @ leaf.mean for leaf in self.leaves])
        self.shifts = nn.Parameter(torch.tensor(shifts[:, None]).float())

    def forward(self, rows: Tensor) -> Tensor:
        """Return log densities (rows, networks)."""
        white = self._matrix() @ rows.T + self.shifts
        leaves = self.membership @ (self.log_scales - LOG_ROOT_TWO_PI - 0.5 * white.square())
        by_leaf = dict(zip(self.leaves, leaves, strict=True))

        def density(node: Node) -> Tensor:
            if isinstance(node, Leaf):
                return by_leaf[node]
            parts = torch.stack([density(child) for child in node.children])
            if isinstance(node, Product):
                return parts.sum(0)
            return (parts + self.logits[node].log_softmax(0)[:, None]).logsumexp(0)

        return torch.stack([density(root) for root in self.roots], 1)

    @torch.no_grad()
    def finished(self) -> list[Node]:
        table = torch.hstack([self._matrix(), self.shifts]).double()
        blocks = dict(zip(self.leaves, table.split(self.sizes), strict=True))

        def rebuild(node: Node) -> Node:
            if isinstance(node, Leaf):
                block = blocks[node].numpy()
                root = np.linalg.inv(block[:, node.scope])
                return Leaf(node.scope, -root @ block[:, -1], root @ root.T)
            children = tuple(rebuild(child) for child in node.children)
            if isinstance(node, Product):
                return Product(children)
            return Sum(children, self.logits[node].double().softmax(0).numpy())

        return [rebuild(root) for root in self.roots]

    def _matrix(self) -> Tensor:
        return self.triangles * self.below + self.log_scales.exp() * self.diagonal
