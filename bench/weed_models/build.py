"""Pretrains `plants`: `python -m bench.weed_models.build DATA OUT`. docs/reference/weed-models.md has the rest.

The first stage leaves some fields out, and is written too, so that a field can be measured as unseen.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from edge.bundle.archive import Bundle, pack_array, write_bundle
from edge.bundle.builtins import SUFFIX
from edge.vision.guard.field import GRAPH
from edge.vision.guard.patches import PATCH_PX, Describer
from export.sealing import seal
from export.weeds.bundling import to_bundle
from export.weeds.guard import guard_graph
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import read_mask_set
from models.segmenter import lean
from models.segmenter.crops import Crops
from models.segmenter.photos import validation_pieces
from models.segmenter.weights import WEIGHTS, pack_weights
from models.training.loop import Schedule
from models.training.options import TrainOptions
from models.weeds.batches import any_field_batch
from models.weeds.embedding import Embedding, pretrain_embedding, white_balanced
from models.weeds.guard import PRETRAINED_FIELDS, describe_field
from models.weeds.network import WeedNetwork
from models.weeds.pretraining import pretrain, read_fields
from models.weeds.training import TrainedWeeds

CREDITS = {
    "soybean": "GrowingSoy (Steinmetz and others, arXiv:2406.00313; MIT)",
    "potato-uav": "potato photos of Lu and others (PrecisionAg Lab 2025; MIT)",
    "maize-beet": "maize and beet photos by students of FH Wiener Neustadt (2022; any use allowed)",
    "bean": "the ACRE crop-weed data set (doi:10.5281/zenodo.8102217; CC BY 4.0)",
}
# Copies at other zooms make seedlings of large plants, and give a small field as many turns as a large one.
ZOOMS = {"soybean": (1, 0.45), "potato-uav": (1.3, 1, 1, 1, 0.7), "maize-beet": (1, 0.7, 0.45), "bean": (1, 0.7, 0.45)}
GUARD_ZOOMS = dict.fromkeys(CREDITS, (1, 0.55)) | {"potato-uav": (1, 0.55, 1.5)}
STEPS, GUARD_STEPS = (900, 1800), (450, 550)  # of each stage
PLANT_CAUTION = 0.6  # a logit, chosen on val: the loss favours seedlings, and so draws outlines a little wide
PIECES_OF_EACH_FIELD = 128
PLANTS_GSD_MM, PLANTS_SAME_SCALE = 2.2, 1.9  # so pictures of 1.2 to 4.2 mm a pixel are taken as they are


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--without", choices=CREDITS, default="potato-uav", help="left out of the first stage")
    parser.add_argument("--longer", type=int, default=1, help="take this many times the steps, as on a GPU")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    network, embedding = WeedNetwork(kinds=2, imagenet=True), Embedding(imagenet=True)
    for seed, (name, left_out) in enumerate([(f"plants-without-{given.without}", given.without), ("plants", "")]):
        fields = [given.data / field for field in CREDITS if field != left_out]
        steps, guard_steps = (given.longer * each[seed] for each in (STEPS, GUARD_STEPS))
        photos = read_fields({field: ZOOMS[field.name] for field in fields})
        pretrain(network, photos, Schedule(steps, seed=seed, average=0.998))
        # The guard's first stage leaves out a second field, since it is measured on pairs of them.
        photos = read_fields({field: GUARD_ZOOMS[field.name] for field in fields if seed or field.name != "bean"})
        pretrain_embedding(embedding, photos, Schedule(guard_steps, seed=seed, average=0.99))
        write_bundle(plants_bundle(network, embedding, fields), given.out / f"{name}{SUFFIX}")


def plants_bundle(network: WeedNetwork, embedding: Embedding, fields: list[Path]) -> Bundle:
    """The graphs tell plant from soil, and the weights keep the rough crop and weed for fields to start from."""
    photos = [np.dstack(sample.read()) for field in fields for sample in read_mask_set(field).val[::6]]
    for photo in photos:
        photo[..., 3] = np.where(photo[..., 3] == UNLABELLED, UNLABELLED, photo[..., 3] > 0)
    torch.manual_seed(0)
    crops = Crops(photos, 2, 256, 1.0, torch.device("cpu"))
    batches = [any_field_batch(crops, 8)[0] for _ in range(16)]
    credit = f"Pretrained on {'; '.join(CREDITS[field.name] for field in fields)}. {lean.CREDIT}"
    notes = {"pretrained": [field.name for field in fields]}
    pieces = validation_pieces(photos, 1.0)
    plain = network.with_kinds([0])
    plain.close.plant.bias.data -= PLANT_CAUTION
    trained = TrainedWeeds(plain, ("soil", "plant"), 1.0, batches, pieces, notes, credit)
    bundle = to_bundle(trained, TrainOptions(name="plants", gsd_mm=PLANTS_GSD_MM, weeds=("plant",), crop="fallow"))
    settings = bundle.manifest.settings | {"same_scale": PLANTS_SAME_SCALE}
    manifest = msgspec.structs.replace(bundle.manifest, settings=settings, thresholds={"plant": 0.5})
    members = {**bundle.members, WEIGHTS: pack_weights(network), **guard_members(embedding, fields, batches)}
    return seal(replace(bundle, manifest=manifest, members=members))


def guard_members(embedding: Embedding, fields: list[Path], batches: list[Tensor]) -> dict[str, bytes]:
    """Return the guard's graph, and what it makes of each field."""
    middle = slice(80, 80 + PATCH_PX)
    graph = guard_graph(embedding, [white_balanced(rgb[..., middle, middle]) for rgb in batches])
    describer, described = Describer(graph, "guard"), []
    for field in fields:
        data_set = read_mask_set(field)
        samples, plants = data_set.train[:: max(1, len(data_set.train) // 60)], np.arange(len(data_set.classes)) > 0
        means = np.array([piece.vectors.mean(0) for piece in describe_field(describer, samples, 1.0, plants, [])])
        described.append(means[np.linspace(0, len(means) - 1, PIECES_OF_EACH_FIELD).astype(int)])
    return {GRAPH: graph, PRETRAINED_FIELDS: pack_array(np.float32(described))}


if __name__ == "__main__":
    main()
