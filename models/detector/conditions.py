"""Labelled photos as others might have taken them: from farther off, and in other light."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image

from edge.vision.model import Picture
from models.evaluation.average_precision import Truth
from models.evaluation.boxes import Labelled

Condition = Callable[[Iterable[Labelled]], Iterable[Labelled]]


def shrunken_mosaic(pictures: Sequence[Picture], truths: Sequence[Truth]) -> Labelled:
    """Fit a square number of pictures into the size of the first, as if from farther off."""
    across, (height, width, _) = math.isqrt(len(pictures)), pictures[0].shape
    mosaic, size, moved = Image.new("RGB", (width, height)), (width // across, height // across), []
    for place, (rgb, truth) in enumerate(zip(pictures, truths, strict=True)):
        corner = (place % across * size[0], place // across * size[1])
        mosaic.paste(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR), corner)
        moved.append(truth._replace(xyxy=truth.xyxy * np.tile(np.divide(size, rgb.shape[1::-1]), 2) + corner * 2))
    return np.asarray(mosaic), Truth(*map(np.concatenate, zip(*moved, strict=True)))


def farther(across: int, photos: Iterable[Labelled]) -> Iterator[Labelled]:
    photos = iter(photos)
    while len(group := list(islice(photos, across**2))) == across**2:
        yield shrunken_mosaic(*zip(*group, strict=True))


def relit(gains: tuple[float, ...], gamma: float, haze: float, photos: Iterable[Labelled]) -> Iterator[Labelled]:
    tones = 255 * np.outer(gains, haze + (1 - haze) * np.linspace(0, 1, 256) ** gamma).clip(0, 1)
    return ((np.asarray(Image.fromarray(rgb).point(tones.ravel().astype(int))), truth) for rgb, truth in photos)


CONDITIONS: dict[str, Condition] = {
    "as they are": iter,
    "three times as far": partial(farther, 3),
    "at dusk": partial(relit, (0.45, 0.5, 0.6), 1.4, 0.0),
    "against the sun": partial(relit, (1.15, 1.1, 1.0), 0.7, 0.25),
}
