"""Weed models on their own field in other light, and on other fields: `python -m bench.weed_models.accuracy DATA`."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from bench.tables import markdown
from edge.camera.photos import find_photos, read_photo
from edge.vision.findings import NOT_SEEN
from edge.vision.loading import load_model
from edge.vision.model import Model, Picture
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores, scores_by_class

GSD_MM = {"soybean": 2.4, "potato-uav": 2.7, "maize-beet": 1.5, "bean": 1.5}
OTHER_THINGS = ("citrus/test", "blackgram-diseases/test", "geotagged")
LIGHTS = {"blue shade": (0.85, 1, 1.25), "warm light": (1.2, 1, 0.8), "0.55 of the brightness": (0.55, 0.55, 0.55)}
SMALLEST_MM2, BARE_MM = 200, 20

Pairs = list[tuple[Picture, NDArray[np.uint8]]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["plants", "soybean=soybean", "potato=potato-uav"],
                        help="MODEL, or MODEL=FIELD for one that tells crop from weed")  # fmt: skip
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    fields = {name: [each.read() for each in read_mask_set(given.data / name).split(given.split)] for name in GSD_MM}
    for name, _, own in (text.partition("=") for text in given.models):
        model = load_model(name)
        print(f"\n{name} on {given.split}\n")
        if not own:
            rows = [[field, *plants_found(model, pairs, GSD_MM[field])] for field, pairs in fields.items()]
            print(markdown(["Field", "Plants found", "Bare soil called plant", "Plant IoU"], rows))
            continue
        print(markdown(["Its own field", "Mean IoU", *model.classes, "Not seen"], list(own_field(model, fields[own]))))
        rows = [[field, *other_field(model, pairs)] for field, pairs in fields.items() if field != own]
        for folder in OTHER_THINGS:
            photos = map(read_photo, find_photos(given.data / folder)[::3])
            rows.append([folder, *other_field(model, [(rgb, np.ones(rgb.shape[:2], np.uint8)) for rgb in photos])])
        print("\n" + markdown(["Other fields", "Crop called weed", "Without the guard", "Not seen"], rows))


def plants_found(model: Model, pairs: Pairs, gsd_mm: float) -> list[str]:
    """A plant of 2 cm² or more is found if any of its pixels is. Bare soil is over 2 cm from any plant."""
    counts = np.zeros((3, 2))
    for rgb, truth in pairs:
        found, grown = model.scan(rgb, gsd_mm=gsd_mm).mask == 1, (truth > 0) & (truth != UNLABELLED)
        numbered, count = ndimage.label(grown, np.ones((3, 3)))
        large = np.bincount(numbered.ravel())[1:] * gsd_mm**2 >= SMALLEST_MM2
        bare = ndimage.distance_transform_edt(truth == 0) * gsd_mm > BARE_MM
        touched = np.bincount(numbered[found], minlength=count + 1)[1:] > 0
        either = grown | (found & (truth == 0))
        counts += [(part.sum(), part.size) for part in (touched[large], found[bare], (found & grown)[either])]
    return [f"{share:.4f}" for share in counts[:, 0] / counts[:, 1]]


def own_field(model: Model, pairs: Pairs) -> Iterator[list[str]]:
    def halved(rgb: Picture) -> NDArray[np.uint8]:
        mask = model.scan(np.asarray(Image.fromarray(rgb).reduce(2)), gsd_mm=2 * model.manifest.gsd_mm).mask
        return mask.repeat(2, 0).repeat(2, 1)[: rgb.shape[0], : rgb.shape[1]]

    def relit(gains: tuple[float, ...]) -> Callable[[Picture], NDArray[np.uint8]]:
        return lambda rgb: model.scan(np.minimum(rgb * np.float32(gains), 255).astype(np.uint8)).mask

    views = {"as it is": lambda rgb: model.scan(rgb).mask} | {name: relit(gains) for name, gains in LIGHTS.items()}
    views |= {"9 px of blur": lambda rgb: model.scan(ndimage.uniform_filter1d(rgb, 9, axis=0)).mask}
    for view, classify in (views | {"from twice the height": halved}).items():
        counts = sum(confusion(truth, classify(rgb), len(model.classes)) for rgb, truth in pairs)
        figures = [mask_scores(counts)["mean_iou"], *scores_by_class(counts)["iou"], counts[:, -1].sum() / counts.sum()]
        yield [view, *(f"{figure:.3f}" for figure in figures)]


def other_field(model: Model, pairs: Pairs) -> list[str]:
    weeds, counts = [model.classes.index(name) for name in model.manifest.weeds], np.zeros(4)
    for rgb, truth in pairs:
        guarded, plain = (model.scan(rgb, guess=guess).mask[truth == 1] for guess in (False, True))
        counts += (
            np.isin(guarded, weeds).sum(),
            np.isin(plain, weeds).sum(),
            (guarded == NOT_SEEN).sum(),
            len(plain),
        )
    return [f"{count / counts[-1]:.4f}" for count in counts[:-1]]


if __name__ == "__main__":
    main()
