"""Any plant against soil, by colour alone: it needs no labels and works at any scale. NumPy only."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.pixel_model import PixelModel, TileScores
from edge.vision.tiling.tiles import Tiling

STRIDE = 4  # one pixel of each 4x4 is read; JPEG and a Bayer filter hold colour at only twice that density
TILE_PX = (384, 8192)  # its planes stay in the processor's cache
USUAL_EXCESS = 0.15  # of green, over the pixel's brightness; on real soybean frames, 0.05 to 0.2 do as well
DARK = 16  # added to the brightness, since dim colours are less sure
EVEN = 128  # the score from which a cell is a plant


class GreenSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sensitivity: Annotated[float, msgspec.Meta(ge=0, le=1)]  # higher takes paler and yellower plants
    smallest_px: Annotated[int, msgspec.Meta(ge=0, le=128)]  # less green than a square of this side is ignored


class GreenModel(PixelModel):
    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        settings = bundle.settings(GreenSettings)
        self._least_excess = round(128 * USUAL_EXCESS * 4 ** (1 - 2 * settings.sensitivity))  # in 128ths
        self._least_cells = round((settings.smallest_px / STRIDE) ** 2)
        self._reach = -(-settings.smallest_px // STRIDE)
        margin = STRIDE * (self._reach + 1)
        tile = (max(TILE_PX[0], 8 * margin), TILE_PX[1])
        super().__init__(bundle, resources, Tiling((tile,), margin, STRIDE, free=True, bytes_per_pixel=2), STRIDE)

    def score_tile(self, tile: Picture) -> TileScores:
        excess, green = _excess_green(tile)
        green += DARK
        green *= self._least_excess
        excess -= green >> 7
        scores = np.empty((2, *excess.shape), np.uint8)
        scores[1] = (excess * 4 + (EVEN - 1)).clip(0, 255)
        if self._least_cells > 1:
            plant = scores[1] >= EVEN
            speck = plant & (_count_nearby(plant, self._reach) < self._least_cells)
            scores[1] *= ~speck
        np.invert(scores[1], out=scores[0])
        return TileScores(scores)

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """The index before any threshold, so that the check holds whatever the settings."""
        return _excess_green(rgb)[0].astype(np.float32)


def _excess_green(rgb: Picture) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """Return the least of 4g - 3r - b, 4g - 2r - 2b, 8(g - r) + 96 and 4(g - 24), and g.

    The four refuse soil, blue-grey shade, golden straw, and the colour noise of deep shadow.
    """
    red, green, blue = (rgb[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE, band].astype(np.int16) for band in range(3))
    excess = green * 4
    excess -= np.maximum(red, blue)
    excess -= blue
    excess -= red * 2
    red -= green
    red *= -8
    red += 96
    np.minimum(excess, red, out=excess)
    return np.minimum(excess, green * 4 - 96, out=excess), green


def _count_nearby(cells: NDArray[np.bool_], reach: int) -> NDArray[np.unsignedinteger]:
    """Count the true cells up to `reach` away. Area counts, not width, so a thin blade of grass is no speck."""
    counts: NDArray[np.unsignedinteger] = cells.astype(np.uint8 if reach < 8 else np.uint16)
    for _ in range(2):
        total = counts.copy(order="K")
        for shift in range(1, reach + 1):
            total[shift:] += counts[:-shift]
            total[:-shift] += counts[shift:]
        counts = total.T
    return counts
