"""Small drawn fields: a row of large plants, and small yellower weeds beside it."""

from contextlib import ExitStack
from unittest import mock

import numpy as np
from PIL import Image
from skimage.draw import disk

from spotwing.teach.intake import Intake
from spotwing.teach.label_folder import LabelFolder
from spotwing.teach.labeller import survey
from spotwing.teach.labeller.session import Session
from spotwing.teach.points import read_points
from spotwing.teach.sources import find_photos

CLASSES = ("soil", "beet", "weed")
COLOURS = np.array([(136, 103, 76), (60, 135, 60), (110, 160, 50)])
CROP_AT, WEED_AT, SOIL_AT = (100, 32), (30, 30), (60, 110)  # x and y, in every photo


def field(seed, size=(256, 192), weeds=True, crop=True):
    """Return a picture and its mask."""
    random, mask = np.random.default_rng(seed), np.zeros(size[::-1], np.uint8)
    for y in range(CROP_AT[1], size[1], 64) if crop else ():
        mask[disk((y, CROP_AT[0]), random.uniform(18, 24), shape=mask.shape)] = 1
    for x, y in [WEED_AT, *random.uniform((150, 10), np.subtract(size, 10), (4, 2))] if weeds else ():
        mask[disk((y, x), random.uniform(5, 8), shape=mask.shape)] = 2
    return (COLOURS[mask] * random.uniform(0.8, 1.2, (*mask.shape, 1))).astype(np.uint8), mask


def write_photos(folder, count=4, first=0, **options):
    """Write p0.jpg and so on, and return their masks by name."""
    folder.mkdir(parents=True, exist_ok=True)
    masks = {}
    for number in range(count):
        rgb, masks[f"p{number}.jpg"] = field(first + number, **options)
        Image.fromarray(rgb).save(folder / f"p{number}.jpg", quality=95, subsampling=0)
    return masks


def write_answers(path, *more, photos=("p0.jpg",)):
    lines = [f"{photo},{x},{y},{name}" for photo in photos for (x, y), name in ((CROP_AT, "beet"), (WEED_AT, "weed"))]
    path.write_text("\n".join(["photo,x,y,class", *lines, *more]))
    return path


def greenness(rgb):
    return np.uint8(255) * (rgb[..., 1] > rgb[..., 0])


def taken(path, *photos, gsd_mm=None, points=None, said=None, crop="beet"):
    """Return the label folder at `path`, with these photos taken in."""
    folder, say = LabelFolder(path, crop), (said if said is not None else []).append
    with ExitStack() as stack:
        found = find_photos(photos, stack, lambda error: say(str(error)))
        Intake(folder, say, lambda error: say(str(error))).take(
            found, gsd_mm, points and read_points(points, ("soil", crop))
        )
    return folder


def session_on(folder, scorer=greenness):
    """Without the large network, which is slow and has to be downloaded."""
    with mock.patch.object(survey, "_embedder", lambda say: None):
        return Session(folder, survey.survey(folder, scorer, 1, print), ["weed"])
