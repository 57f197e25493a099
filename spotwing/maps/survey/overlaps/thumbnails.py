"""Small grey copies of pictures, levelled onto the ground, for matching."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from edge.ground.pose import Points
from edge.ground.projection import View
from edge.vision.model import Picture

LONGEST_PX = 512
COARSE = 4  # pixels of a thumbnail in one of its coarse copy
BLANK = 128  # no detail, which is also what lies beyond the picture
MESH = 4  # cells along each side; within one, the lens and the tilt bend nothing by a pixel


class Thumbnail(NamedTuple):
    """A place on it is column + 1j * row from its middle. Only detail is kept, so its edges match nothing."""

    fine: Image.Image
    coarse: Image.Image
    middle: complex  # on the ground, by the picture's own tags
    gain: complex  # from a place on it to the ground, about the middle
    contrast: float  # in grey levels


def thumbnail_of(rgb: Picture, view: View) -> Thumbnail:
    """`rgb` may be a reduced copy of the picture that `view` describes."""
    # Plants stand out most in red, and every second pixel is enough for an average over eight.
    skip = 2 if max(rgb.shape) > 4 * LONGEST_PX else 1
    factor = math.ceil(max(rgb.shape) / skip / LONGEST_PX)
    small = Image.fromarray(np.ascontiguousarray(rgb[::skip, ::skip, 0])).reduce(factor)
    width, height = view.lens.width_px, view.lens.height_px
    step_px = skip * factor * width / rgb.shape[1]
    middle, right = view.to_ground(np.array([0, step_px]) + width / 2, np.full(2, height / 2))
    xs, ys = (np.linspace(0, side, MESH + 1).astype(int) for side in small.size)
    places = xs - small.width / 2 + 1j * (ys[:, None] - small.height / 2)
    corners = np.stack(view.to_pixels(middle + (right - middle) * places), axis=-1) / step_px
    quads = {
        (xs[x], ys[y], xs[x + 1], ys[y + 1]): corners[[y, y + 1, y + 1, y], [x, x, x + 1, x + 1]].ravel()
        for y, x in np.ndindex(MESH, MESH)
    }
    mesh = [(box, quad.tolist()) for box, quad in quads.items() if np.isfinite(quad).all()]
    fine = _detail(small, 16).transform(small.size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, 0, BLANK)
    coarse = fine.reduce(COARSE)
    return Thumbnail(fine, coarse, middle, right - middle, float(np.asarray(coarse).std()))


def patches(thumbnail: Thumbnail, places: Points, steps: Points, side: int, coarse: bool = False) -> NDArray[np.uint8]:
    """Return squares about these places. One pixel to the right in a square is its `step` on the thumbnail."""
    image, shrink = (thumbnail.coarse, COARSE) if coarse else (thumbnail.fine, 1)
    middle = complex(*thumbnail.fine.size) / 2
    squares = []
    for place, step in zip(*np.broadcast_arrays((places + middle) / shrink, steps / shrink), strict=True):
        corner = place - step * (1 + 1j) * side / 2
        terms = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
        squares.append(
            image.transform((side, side), Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR, 0, BLANK)
        )
    return np.frombuffer(b"".join(square.tobytes() for square in squares), np.uint8).reshape(-1, side, side)


def _detail(image: Image.Image, side_px: int) -> Image.Image:
    """Take away shading that is wider than this: vignetting, the hot spot, and a change of exposure."""
    shading = image.reduce(side_px).resize(image.size, Image.Resampling.BILINEAR)
    return ImageChops.subtract(image, shading, offset=BLANK)
