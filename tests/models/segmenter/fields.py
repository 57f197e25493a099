"""Drawn photos whose colours give their classes away."""

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("earth", "beet", "thistle")
COLOURS = np.array([(140, 100, 70), (60, 150, 50), (150, 190, 150)])


def draw_photo(seed, size=(256, 192), radius=24, labels=(1, 2, 1, 2)):
    """Return RGB and the class in one array, (height, width, 4)."""
    rng, mask = np.random.default_rng(seed), Image.new("L", size)
    for label in labels:
        x, y = rng.integers(radius, np.array(size) - radius)
        ImageDraw.Draw(mask).ellipse((x - radius, y - radius, x + radius, y + radius), fill=label)
    rgb = COLOURS[np.asarray(mask)] + rng.integers(-12, 13, (size[1], size[0], 1))
    return np.dstack([rgb, mask]).astype(np.uint8)


def write_set(folder, photos, classes=CLASSES):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("\n".join(classes))
    for index, photo in enumerate(photos):
        Image.fromarray(photo[..., :3]).save(folder / f"{index}.jpg", quality=95)
        Image.fromarray(photo[..., 3]).save(folder / f"{index}_mask.png")
    return folder
