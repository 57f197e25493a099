"""Proof that a bundle computes what was trained: parity at export, and a stored answer for every later load."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from edge.bundle.archive import Bundle, pack_array
from edge.errors import InputError
from edge.vision import selfcheck
from edge.vision.loading import build_model
from edge.vision.model import Picture, Resources

# Another processor's rounding, or a GPU's half precision, moves the answer by a few tenths of a percent.
LEAST_TOLERANCE = 0.005
MOST_TOLERANCE = 0.05


def check_parity(what: str, expected: ArrayLike, actual: ArrayLike, tolerance: float) -> float:
    """Return the largest difference between a trained model's output and its export's, or refuse the export."""
    expected, actual = np.asarray(expected, np.float64), np.asarray(actual, np.float64)
    if expected.shape != actual.shape:
        raise InputError(f"{what}: the export gives shape {actual.shape}, not {expected.shape}. Nothing was written.")
    error = float(np.abs(expected - actual).max(initial=0))
    if not error <= tolerance:
        raise InputError(
            f"{what}: the export differs from the trained model by {error:.3g}, and {tolerance:.3g} is allowed. "
            "Nothing was written."
        )
    return error


def seal(bundle: Bundle) -> Bundle:
    """Return the bundle with a drawn picture and its answer, to a tolerance that swapped red and blue would break."""
    model, picture = build_model(bundle, Resources(provider="cpu")), draw_check_picture()
    expected = np.asarray(model.probe(picture), np.float32)
    if not np.isfinite(expected).all():
        raise InputError(f"{bundle.manifest.name}: the model gives NaN or infinity. Train it again with another seed.")
    swapped = selfcheck.mismatch(expected, model.probe(np.ascontiguousarray(picture[..., ::-1])))
    colour_blind = swapped < LEAST_TOLERANCE
    tolerance = MOST_TOLERANCE if colour_blind else min(swapped / 2, MOST_TOLERANCE)
    exact = build_model(bundle, Resources(provider="cpu", form="float")).probe(picture)
    tolerance = max(tolerance, 1.5 * selfcheck.mismatch(expected, exact))  # the float graph must pass too
    check = {
        selfcheck.PICTURE: pack_array(picture),
        selfcheck.EXPECTED: pack_array(expected),
        selfcheck.TOLERANCE: pack_array(np.array(tolerance, np.float32)),
    }
    return replace(bundle, members={**bundle.members, **check})


def draw_check_picture() -> Picture:
    """Draw leaves, blades, fruit and spots on rough soil: something for every kind of model to answer to."""
    height, width, _ = selfcheck.PICTURE_SHAPE
    random = np.random.default_rng(0)
    picture = Image.new("RGB", (width, height), (140, 105, 75))
    draw = ImageDraw.Draw(picture)
    colours = [(70, 135, 45), (125, 170, 60), (45, 100, 70), (240, 145, 25), (205, 190, 60), (90, 50, 25)]
    for colour in colours * 4:
        x, y, across, down = random.integers((0, 0, 6, 6), (width, height, 24, 24)).tolist()
        draw.ellipse((x - across, y - down, x + across, y + down), fill=colour)
        draw.line((x, y, x + 3 * down - 45, y - 2 * across), fill=colours[1], width=2)
    grain = random.integers(-3, 4, (height, width, 1)) * 4
    return (np.asarray(picture) + grain).clip(0, 255).astype(np.uint8)
