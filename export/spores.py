"""Spore pictures into a bundle."""

from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.vision.spores.engine import GRAPH, SporeSettings
from edge.vision.spores.features import Group
from export.graphs import to_onnx
from models.datasets.folds import FOLDS, assign_folds
from models.datasets.formats.folders import read_class_set
from models.spores.network import Network, target_codes, train_paper, train_steady
from models.spores.selection import choose_groups, train_on_views
from models.spores.specimens import collect_specimens
from models.training.options import TrainOptions

RECIPES: dict[str, tuple[Group, ...]] = {
    "default": ("six", "shape", "texture", "patterns", "colour"),
    "no-colour": ("six", "shape", "texture", "patterns"),
    "paper": ("six",),
}
DENTS = 2
SHARPNESS = 5.0  # turns cosines into scores that sum to 1; a perfect match among three classes scores 0.96


def train_bundle(data: Path, options: TrainOptions) -> Bundle:
    if options.recipe not in RECIPES:
        raise InputError(f"--recipe {options.recipe}: spores have no such recipe. Choose from {', '.join(RECIPES)}.")
    if options.start_from or options.others:
        raise InputError("--start-from and --others do not apply to spores. Leave them out.")
    data_set = read_class_set(data)
    classes, groups = data_set.classes, RECIPES[options.recipe]
    if len(classes) < 2:
        raise InputError(f"{data}: has only the class {classes[0]}. Add a folder for at least one more.")
    specimens = collect_specimens(data_set, groups, 0 if options.recipe == "paper" else DENTS)
    train = partial(train_paper if options.recipe == "paper" else train_steady, classes=len(classes), seed=options.seed)
    tables: dict[str, list[list[Any]]] = {}
    if options.recipe != "paper":
        groups, tried = choose_groups(specimens, assign_folds(specimens.labels, classes, data, "spores"), train)
        rows = [[" + ".join(each), round(right, 3), "yes" if each == groups else ""] for each, right in tried.items()]
        tables[f"{FOLDS}-fold cross-validation on the training spores"] = [["features", "accuracy", "used"], *rows]
    if specimens.empty:
        tables["Left out: no whole spore found"] = [["picture"], *([str(p.relative_to(data))] for p in specimens.empty)]

    features = specimens.table(groups)
    network = train_on_views(train, features, specimens.labels)
    graph = to_onnx(_Scorer(network), features[:, 0].copy(), ["scores"], free={0: "spores"})
    settings = msgspec.to_builtins(SporeSettings(groups, specimens.typical_px, specimens.widest_px))
    training = {"spores": len(features), "tables": tables}
    manifest = options.manifest(task="spores", engine="spores", classes=classes, settings=settings, training=training)
    return Bundle(manifest, {GRAPH: graph})


class _Scorer(nn.Module):
    """The network with its scaling and cosine decoding, from raw features to scores."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        codes = target_codes(network.output.shape[1] - 1)
        directions = (codes / np.linalg.norm(codes, axis=1, keepdims=True)).T
        parts = (network.offset, network.spread, network.hidden, network.output, directions)
        self.offset, self.spread, self.hidden, self.output, self.directions = (torch.tensor(a).float() for a in parts)

    def forward(self, features: Tensor) -> Tensor:
        layer = (features - self.offset) / self.spread
        for weights in (self.hidden, self.output):
            layer = torch.sigmoid(layer @ weights[:-1] + weights[-1])
        return torch.softmax(SHARPNESS * nn.functional.normalize(layer) @ self.directions, 1)
