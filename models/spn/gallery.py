"""A picture of what each class's network has learned, by top-down sampling."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from edge.vision.spn.features import describe
from edge.vision.spn.head import to_variables
from edge.vision.spn.planes import CELL_PX
from models.spn.crops import Crop, plain_view
from models.spn.network import Array, sample
from models.spn.training import TrainedSpn

SAMPLES = 10
THUMBNAIL_PX = 112
CAPTION_PX = 24
MOST_FRAMES = 150


def draw_gallery(spn: TrainedSpn, rng: np.random.Generator) -> Image.Image:
    """Draw a row for each class. A sample is only numbers, so the training superpixel nearest to it stands in.

    That superpixel is sought among all classes: a wrong plant in a row shows what the network confuses.
    """
    frames = spn.frames
    chosen = frames.train[:: -(-len(frames.train) // MOST_FRAMES)]
    views = [plain_view(frame, len(frames.classes), spn.layout) for frame in chosen]
    features = (describe(view.segments, spn.layout, spn.dictionaries) for view in views)
    variables = np.concatenate([to_variables(each, spn.classes.projections) for each in features])
    sizes = np.concatenate([view.segments.sizes.reshape(-1) for view in views])
    unused = sizes >= np.median(sizes[sizes > 0])  # slivers show nothing
    row_px = CAPTION_PX + THUMBNAIL_PX
    sheet = Image.new("RGB", (SAMPLES * (THUMBNAIL_PX + 4) - 4, row_px * len(frames.classes)), "white")
    for row, (name, root) in enumerate(zip(frames.classes, spn.classes.roots, strict=True)):
        ImageDraw.Draw(sheet).text((4, row * row_px + 4), name, "black", font_size=15)
        for column, drawn in enumerate(sample(root, SAMPLES, rng).astype(np.float32)):
            nearest = int(np.where(unused, np.square(variables - drawn).sum(axis=1), np.inf).argmin())
            unused[nearest] = False
            thumbnail = _thumbnail(views, nearest, spn.layout.step_px)
            sheet.paste(thumbnail, (column * (THUMBNAIL_PX + 4), row * row_px + CAPTION_PX))
    return sheet


def _thumbnail(views: Sequence[Crop], label: int, step_px: int) -> Image.Image:
    """Return the superpixel with this number among all the views', its surroundings dimmed."""
    for view in views:
        if label < len(view.truth):
            break
        label -= len(view.truth)
    inside: Array = (view.segments.labels == label).repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1)
    y, x = np.argwhere(inside).mean(axis=0).astype(int).tolist()
    reach = 3 * step_px // 2
    window = x - reach, y - reach, x + reach, y + reach
    picture, outline = (Image.fromarray(whole).crop(window) for whole in (view.rgb, inside))
    dimmed = Image.composite(picture, picture.point(lambda value: value * 0.55), outline)
    return dimmed.resize((THUMBNAIL_PX, THUMBNAIL_PX), Image.Resampling.BICUBIC)
