"""Large field frames, made as mosaics of the soybean test photos."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import simplejpeg

from bench.harness import Setup
from edge.camera.photos import read_photo
from models.datasets.masks import read_mask_set

JPEG_QUALITY = 90
FIRST_WEED = 2
PHOTOS_TO_A_FRAME = 35


def field_frames(setup: Setup, width: int = 4000, height: int = 3000) -> list[Path]:
    """Return JPEGs of the least weedy photos, an even mix, and the weediest."""
    paths = [setup.scratch / f"{kind}-{width}x{height}.jpg" for kind in ("clean", "mixed", "dense")]
    if not all(path.exists() for path in paths):
        samples = read_mask_set(setup.data / "soybean").test
        photos = [s.image for s in sorted(samples, key=lambda sample: (sample.read()[1] >= FIRST_WEED).mean())]
        choices = photos[:PHOTOS_TO_A_FRAME], photos[:: len(photos) // PHOTOS_TO_A_FRAME], photos[-PHOTOS_TO_A_FRAME:]
        for path, chosen in zip(paths, choices, strict=True):
            write_mosaic(chosen, width, height, path)
    return paths


def write_mosaic(photos: Sequence[Path], width: int, height: int, path: Path) -> None:
    """Lay photos of one size side by side, over again if they run out."""
    frame = np.empty((height, width, 3), np.uint8)
    down, across, _ = read_photo(photos[0]).shape
    places = itertools.product(range(0, height, down), range(0, width, across))
    for (top, left), photo in zip(places, itertools.cycle(photos)):
        frame[top : top + down, left : left + across] = read_photo(photo)[: height - top, : width - left]
    path.write_bytes(simplejpeg.encode_jpeg(frame, JPEG_QUALITY, colorsubsampling="420"))
