"""Pictures that are not this field, made by spoiling pictures that are.

Low density alone misses a lawn or a close-up leaf, whose features lie among those of weeds. So a network
learns these negatives, and ground counts as familiar only where the field's network explains it better.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from edge.vision.spn.planes import Bytes
from models.spn.crops import CropSampler
from models.spn.network import Array

SIDE_PX = 320


def make_negatives(views: CropSampler, count: int) -> Iterator[Bytes]:
    spoilers = (_near, _near, _far, _recoloured, _overgrown, _overgrown, _scattered, _scattered)
    for number in range(count):
        yield _grainy(spoilers[number % len(spoilers)](views), views.rng)


def _near(views: CropSampler) -> Array:
    side = int(SIDE_PX / np.exp(views.rng.uniform(np.log(4), np.log(14))))
    rgb = views.picture(side)[0]
    return np.asarray(Image.fromarray(rgb).resize((SIDE_PX, SIDE_PX), Image.Resampling.BICUBIC))


def _far(views: CropSampler) -> Array:
    return views.picture(SIDE_PX, farther=views.rng.uniform(3.5, 10))[0]


def _recoloured(views: CropSampler) -> Array:
    """Turn every hue by at least a sixth of the circle."""
    hues = np.array(Image.fromarray(views.picture(SIDE_PX)[0]).convert("HSV"))
    hues[..., 0] += np.uint8(views.rng.integers(43, 213))
    return np.asarray(Image.frombytes("HSV", (SIDE_PX, SIDE_PX), hues.tobytes()).convert("RGB"))


def _overgrown(views: CropSampler) -> Array:
    """Keep the light and shade of some distance, all in one hue from straw to blue-green: turf, or a tree."""
    rng = views.rng
    rgb = views.picture(SIDE_PX, farther=np.exp(rng.uniform(0, 2)))[0]
    shade = rgb[..., 0] / (rgb[..., 0].mean() + 1)
    tint = np.array([rng.uniform(0.55, 1.0), 1, rng.uniform(0.35, 0.85)]) * rng.uniform(60, 170)
    return shade[..., None] ** rng.uniform(0.15, 1) * tint


def _scattered(views: CropSampler) -> Array:
    """Ellipses of all sizes that hide one another, in the field's own colours and a few others."""
    rng = views.rng
    rgb = views.picture(48)[0]
    colours = np.vstack([rgb.reshape(-1, 3)[rng.integers(48 * 48, size=24)], rng.integers(0, 256, (2, 3))])
    picture = Image.fromarray(rgb).resize((SIDE_PX, SIDE_PX), Image.Resampling.BICUBIC)
    pen, size = ImageDraw.Draw(picture), np.exp(rng.uniform(np.log(4), np.log(50)))
    count = int(min(1500, (SIDE_PX / size) ** 2 / 2))
    middles, radii = rng.uniform(0, SIDE_PX, (count, 2)), size * rng.lognormal(-0.3, 0.5, (count, 2))
    for box, colour in zip(np.c_[middles - radii, middles + radii], rng.choice(colours, count), strict=True):
        pen.ellipse(box.tolist(), tuple(colour.tolist()))
    return np.asarray(picture)


def _grainy(rgb: Array, rng: np.random.Generator) -> Bytes:
    """Add grain, so that a negative is not told by its smoothness alone."""
    coarse = rng.standard_normal((int(SIDE_PX / rng.uniform(1, 4)),) * 2, np.float32)
    grain = np.asarray(Image.fromarray(coarse).resize((SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR))
    return (rgb * (1 + rng.uniform(0, 0.15) * grain[..., None])).clip(0, 255).astype(np.uint8)
