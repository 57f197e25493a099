"""Any plant against soil, by colour alone: it needs no labels and works at any scale. NumPy only."""

from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.pixel_model import PixelModel, TileScores
from edge.vision.segmentation.upsampling import enlarge
from edge.vision.tiling.tiles import Tiling

STRIDE = 4  # one pixel of each 4x4 is read; JPEG and a Bayer filter hold colour at only twice that density
TILE_PX = (800, 8192)  # larger tiles gain no more speed
USUAL_EXCESS = 0.15  # of green, over the pixel's brightness; on real soybean frames, 0.05 to 0.2 do as well
DARK = 16  # added to the brightness, since dim colours are less sure
EVEN = 128  # the score from which a cell is a plant
BLOCK = 4  # cells; colour fringes and texture are judged over 3x3 blocks of this side
# Shares of the brightness, each between what was measured on either side of it.
FRINGED = 0.022  # green beside magenta: about 0.01 on four fields, and 0.05 on grey soil with fringes
SMOOTH = 0.04  # steps in brightness: under 0.03 on a lake, over 0.08 on plants
FRINGED_EXCESS = 0.48  # what 3x3 cells need on average among fringes, which cancel there
FRINGED_SHARE = 0.08  # of a tile: fringes come from the camera, so a few such blocks are chance
SMOOTH_EXCESS = 0.65  # what smooth ground needs: murky water reaches 0.5

Plane = NDArray[np.int16]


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
        red, green, blue = _planes(tile)
        excess, brightness = _excess_green(red, green, blue), green + DARK
        scores = np.empty((2, *excess.shape), np.uint8)
        lead = brightness * self._least_excess
        lead >>= 7
        np.subtract(excess, lead, out=lead)
        lead *= 4
        lead += EVEN - 1
        scores[1] = lead.clip(0, 255, out=lead)
        fringed, smooth = _fringed_and_smooth(red, green, blue)
        if np.count_nonzero(fringed) > FRINGED_SHARE * fringed.size:
            vivid = _sum_nearby(excess - (brightness * round(64 * FRINGED_EXCESS) >> 6), 1) > 0
            scores[1] *= vivid | ~_cells_of(fringed, excess.shape)
        if smooth.any():
            scores[1] *= (excess > brightness * round(64 * SMOOTH_EXCESS) >> 6) | ~_cells_of(smooth, excess.shape)
        if self._least_cells > 1:
            plant = scores[1] >= EVEN
            # Area counts, not width, so a thin blade of grass is no speck.
            nearby = _sum_nearby(plant.view(np.uint8) if self._reach < 8 else plant.astype(np.int16), self._reach)
            scores[1] *= ~plant | (nearby >= self._least_cells)
        np.invert(scores[1], out=scores[0])
        return TileScores(scores)

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """The index before any threshold, so that the check holds whatever the settings."""
        return _excess_green(*_planes(rgb)).astype(np.float32)


def _planes(rgb: Picture) -> tuple[Plane, Plane, Plane]:
    """Return the red, green and blue of each cell's centre, fetched as one word, which is faster than as bytes."""
    rows, start = rgb[STRIDE // 2 :: STRIDE], 3 * (STRIDE // 2)
    words = rows.reshape(len(rows), -1, 3 * STRIDE)[..., start : start + 4].view("<i4")[..., 0].copy()
    red = words.astype(np.int16)
    words >>= 8
    both = words.astype(np.int16)
    return red & 255, both & 255, (both.view(np.uint16) >> 8).view(np.int16)


def _excess_green(red: Plane, green: Plane, blue: Plane) -> Plane:
    """Return the least of 4g - 3r - b, 4g - 2r - 2b, 8(g - r) + 96 and 4(g - 24).

    The four refuse soil, blue-grey shade, golden straw, and the colour noise of deep shadow.
    """
    excess = green * 4
    bright = excess - 96
    excess -= np.maximum(red, blue)
    excess -= blue
    excess -= red * 2
    np.minimum(excess, bright, out=excess)
    not_golden = green - red
    not_golden *= 8
    not_golden += 96
    return np.minimum(excess, not_golden, out=excess)


def _fringed_and_smooth(red: Plane, green: Plane, blue: Plane) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return the blocks where green lies beside magenta, as planes out of register make it, and those like water.

    Both are read from the pairs of cells in the first two rows of each block.
    """
    rows, columns = (side // BLOCK for side in green.shape)
    red, green, blue = (
        plane[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns * BLOCK)[:, :2].swapaxes(0, 1)
        for plane in (red, green, blue)
    )
    upper, lower = green * 2 - red - blue
    opposed = np.minimum(np.maximum(upper, lower), -np.minimum(upper, lower)).clip(0, 255)
    pairs = np.stack([opposed, np.abs(green[0] - green[1]), green[0] + DARK]).view(np.uint64)
    pairs *= np.uint64(0x0001_0001_0001_0001)  # which adds up a block's four columns in the top two bytes
    fringes, steps, brightness = _sum_nearby((pairs >> np.uint64(48)).astype(np.int16), 1)
    return fringes > np.float32(FRINGED) * brightness, steps < np.float32(SMOOTH) * brightness


def _cells_of(blocks: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Cells beyond the last whole block go with it."""
    blocks = np.vstack([blocks, blocks[-1:]])
    return enlarge(np.hstack([blocks, blocks[:, -1:]]).view(np.uint8), BLOCK).view(np.bool_)[: shape[0], : shape[1]]


def _sum_nearby(cells: NDArray[Any], reach: int) -> NDArray[Any]:
    """Return the sum of the cells up to `reach` away, in their own type, over the last two axes.

    Rows are summed as one line, which is twice as fast. What crosses from one edge to the other is taken out again.
    """
    down = cells.copy()
    for shift in range(1, reach + 1):
        down[..., shift:, :] += cells[..., :-shift, :]
        down[..., :-shift, :] += cells[..., shift:, :]
    total = down.copy()
    for shift in range(1, min(reach + 1, cells.shape[-1])):
        total.ravel()[shift:] += down.ravel()[:-shift]
        total.ravel()[:-shift] += down.ravel()[shift:]
        rows, sums = down.reshape(-1, cells.shape[-1]), total.reshape(-1, cells.shape[-1])
        sums[1:, :shift] -= rows[:-1, -shift:]
        sums[:-1, -shift:] -= rows[1:, :shift]
    return total
