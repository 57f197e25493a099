"""`citrus` on its test photos made harder. The first four conditions also choose its threshold, on `val`."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from bench.harness import Setup
from bench.tables import markdown
from edge.vision.loading import load_model
from edge.vision.model import Resources
from models.detector.conditions import CONDITIONS, Condition, farther
from models.evaluation.average_precision import COCO_RECALLS, class_curves
from models.evaluation.boxes import Labelled, detect_all, read_box_set


def behind_leaves(photos: Iterable[Labelled]) -> Iterator[Labelled]:
    """Drawn leaves cover about a quarter of each photo."""
    rng = np.random.default_rng(0)
    for rgb, truth in photos:
        picture, along = Image.fromarray(rgb), np.linspace(0, 2 * np.pi, 24)
        for _ in range(110):
            leaf = (np.cos(along) + 0.3j * np.sin(along) * abs(np.sin(along))) * np.exp(2j * np.pi * rng.random())
            points = (leaf * rng.uniform(0.03, 0.08) + complex(*rng.random(2))) * len(rgb)
            green = (rng.uniform((0.3, 1, 0.2), (0.7, 1, 0.5)) * rng.uniform(40, 160)).astype(int)
            ImageDraw.Draw(picture).polygon([(one.real, one.imag) for one in points], tuple(green))
        yield np.asarray(picture), truth


def cheap_camera(photos: Iterable[Labelled]) -> Iterator[Labelled]:
    for rgb, truth in photos:
        Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(2)).save(file := io.BytesIO(), "JPEG", quality=15)
        yield np.asarray(Image.open(file)), truth


def enlarged(photos: Iterable[Labelled]) -> Iterator[Labelled]:
    for rgb, truth in list(photos)[::3]:
        yield np.asarray(Image.fromarray(rgb).resize((2048, 1536))), truth._replace(xyxy=truth.xyxy * ((3.2, 2.4) * 2))


HARDER: dict[str, Condition] = CONDITIONS | {
    "five times as far": partial(farther, 5),
    "behind leaves": behind_leaves,
    "blurred and compressed": cheap_camera,
    "far, behind leaves, at dusk": lambda photos: CONDITIONS["at dusk"](farther(2, behind_leaves(photos))),
    "enlarged to 2048×1536": enlarged,
}


def compare(setup: Setup, name: str | Path = "citrus", split: str = "test") -> Iterator[tuple[str, str]]:
    model, data = load_model(name, Resources(provider="cpu")), read_box_set(setup.data / "citrus")
    rows, (threshold,) = {}, model.thresholds
    for condition, change in HARDER.items():
        curve = class_curves(*detect_all(model, data, data.split(split), None, change))[0].coco[0]
        reported = type(curve)(*(column[curve.scores >= threshold] for column in curve))
        rows[condition] = [curve.average(COCO_RECALLS), reported.average(COCO_RECALLS), *curve.at(threshold)]
    rows["mean"] = np.mean(list(rows.values()), 0).tolist()
    table = [[condition, *(f"{figure:.3f}" for figure in row)] for condition, row in rows.items()]
    yield (
        f"{name} on citrus/{split}",
        markdown(["Photos", "AP50", f"AP50 from {threshold}", "Precision", "Recall"], table),
    )
