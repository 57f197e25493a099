"""Large field frames: cut from a drone's orthomosaic of potatoes, or made as mosaics of the soybean test photos."""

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


def drone_frames(setup: Setup, width: int = 4000, height: int = 3000) -> list[Path]:
    """Return JPEGs of three parts of potato-field, from its top left corner to its bottom right."""
    paths = [setup.scratch / f"drone-{number}-{width}x{height}.jpg" for number in range(3)]
    if not all(path.exists() for path in paths):
        field, _ = _potato_field(setup.data)
        for path, (top, left) in zip(
            paths, np.linspace((0, 0), np.subtract(field.shape[:2], (height, width)), 3, dtype=int), strict=True
        ):
            _write(np.ascontiguousarray(field[top : top + height, left : left + width]), path)
    return paths


def drone_test_ground(data: Path) -> tuple[np.ndarray, ...]:
    """Return the right third of potato-field and its mask, which are potato-uav's test split."""
    return tuple(np.ascontiguousarray(whole[:, whole.shape[1] * 2 // 3 :]) for whole in _potato_field(data))


def _potato_field(data: Path) -> tuple[np.ndarray, np.ndarray]:
    return read_mask_set(data / "potato-field").split("all")[0].read()


def write_mosaic(photos: Sequence[Path], width: int, height: int, path: Path) -> None:
    """Lay photos of one size side by side, over again if they run out."""
    frame = np.empty((height, width, 3), np.uint8)
    down, across, _ = read_photo(photos[0]).shape
    places = itertools.product(range(0, height, down), range(0, width, across))
    for (top, left), photo in zip(places, itertools.cycle(photos)):
        frame[top : top + down, left : left + across] = read_photo(photo)[: height - top, : width - left]
    _write(frame, path)


def _write(frame: np.ndarray, path: Path) -> None:
    path.write_bytes(simplejpeg.encode_jpeg(frame, JPEG_QUALITY, colorsubsampling="420"))
