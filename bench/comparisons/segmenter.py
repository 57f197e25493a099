"""A weed model on spoilt pictures of its own field, and on pictures of other things."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter1d

from bench.harness import Setup
from bench.tables import markdown
from edge.camera.photos import find_photos, read_photo
from edge.vision.loading import load_model
from edge.vision.model import Model, Picture, Resources
from edge.vision.segmentation.upsampling import enlarge
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores, scores_by_class

BLUR_PX = 9
OTHER_THINGS = ("citrus/test", "blackgram-diseases/test", "geotagged")


def compare(setup: Setup, name: str | Path = "soybean", split: str = "test") -> Iterator[tuple[str, str]]:
    model = load_model(name, Resources())
    pairs = [sample.read() for sample in read_mask_set(setup.data / "soybean").split(split)]
    rows = []
    for view, classify in _views(model).items():
        counts = sum(confusion(truth, classify(rgb), len(model.classes)) for rgb, truth in pairs)
        figures = [mask_scores(counts)["mean_iou"], *scores_by_class(counts)["iou"], counts[:, -1].sum() / counts.sum()]
        rows.append([view, *(f"{figure:.3f}" for figure in figures)])
    yield f"{name} on soybean/{split}", markdown(["Pictures", "Mean IoU", *model.classes, "Not seen"], rows)
    rows = [[folder, *_other_things(model, setup.data / folder)] for folder in OTHER_THINGS]
    yield f"{name} on other things", markdown(["Pictures", "Count", "Classed as weed", "Not seen"], rows)


def _views(model: Model) -> dict[str, Callable[[Picture], np.ndarray]]:
    def halved(rgb: Picture) -> np.ndarray:
        small = np.asarray(Image.fromarray(rgb).reduce(2))
        return enlarge(model.scan(small, gsd_mm=2 * model.manifest.gsd_mm).mask, 2)

    return {
        "as they are": lambda rgb: model.scan(rgb).mask,
        "at half scale": halved,
        f"{BLUR_PX} px of blur along rows": lambda rgb: model.scan(uniform_filter1d(rgb, BLUR_PX, axis=1)).mask,
        f"{BLUR_PX} px of blur along columns": lambda rgb: model.scan(uniform_filter1d(rgb, BLUR_PX, axis=0)).mask,
    }


def _other_things(model: Model, folder: Path) -> list[str]:
    """Return the count, and the means over pictures of the shares classed as weed and not seen."""
    scans = (model.scan(read_photo(path)) for path in find_photos(folder))
    shares = [(sum(found.cover[weed] for weed in model.manifest.weeds), found.not_seen) for found in scans]
    weed, not_seen = np.mean(shares, axis=0)
    return [str(len(shares)), f"{weed:.4f}", f"{not_seen:.3f}"]
