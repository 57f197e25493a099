"""Drawn micrographs, whose spores have known places and sizes."""

import numpy as np
from scipy import ndimage

SLIDE = (215, 210, 200)
BROWN = (110, 70, 40)


def ellipse(shape, x, y, long_px, short_px=None, degrees=0.0):
    """The pixels whose centres lie within an ellipse of these full axes."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = (columns - x) * cos + (rows - y) * sin, (rows - y) * cos - (columns - x) * sin
    return (2 * along / long_px) ** 2 + (2 * across / (short_px or long_px)) ** 2 <= 1


def micrograph(shape, masks, colours=None, *, slide=SLIDE, falloff=0.0, noise=2.0, ornament=0.0, seed=0):
    """Paint the masks on a slide, through a lens that blurs and a lamp that dims by `falloff` in the corners."""
    random = np.random.default_rng(seed)
    rgb = np.empty((*shape, 3), np.float32)
    rgb[:] = slide
    for mask, colour in zip(masks, colours or [BROWN] * len(masks), strict=True):
        rgb[mask] = colour + random.normal(0, ornament, (mask.sum(), 1))
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    rgb = ndimage.gaussian_filter(rgb, (1, 1, 0)) * (1 - falloff * (x**2 + y**2) / 2)[..., None]
    return (rgb + noise * random.standard_normal(rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)
