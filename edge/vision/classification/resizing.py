"""A whole picture at a classifier's size. Training and scanning share it."""

import numpy as np
from PIL import Image

from edge.vision.model import Picture

# Of a large photo, this many pixels across are averaged into each one; reading them all would take 20 times as long.
SAMPLES_ACROSS = 3


def stretch(rgb: Picture, width_px: int, height_px: int) -> Picture:
    """Resize without keeping the proportions, so that nothing is cut off."""
    down = max(1, rgb.shape[0] // (SAMPLES_ACROSS * height_px))
    across = max(1, rgb.shape[1] // (SAMPLES_ACROSS * width_px))
    if down > 1 or across > 1:
        rgb = rgb[down // 2 :: down].take(np.arange(across // 2, rgb.shape[1], across), axis=1)
    return np.asarray(Image.fromarray(rgb).resize((width_px, height_px), Image.Resampling.BILINEAR))


def crop_centre(rgb: Picture, width_px: int, height_px: int) -> Picture:
    """Resize the largest central part that has these proportions."""
    height, width = rgb.shape[:2]
    zoom = min(width / width_px, height / height_px)
    top, left = int(height - zoom * height_px) // 2, int(width - zoom * width_px) // 2
    return stretch(rgb[top : height - top, left : width - left], width_px, height_px)
