"""A pixel model simple enough to work out by hand: each cell's scores are the red, green and blue around it."""

import numpy as np

from edge.bundle.archive import Bundle
from edge.bundle.manifest import Manifest
from edge.vision.model import Resources
from edge.vision.segmentation.pixel_model import PixelModel, TileScores
from edge.vision.tiling.tiles import Tiling

RED, GREEN, BLUE = (200, 40, 40), (40, 200, 40), (40, 40, 200)
NOVEL = (40, 201, 40)
STRIDE = 8


class ColourModel(PixelModel):
    def __init__(self, tiling=None, reach=0, resources=None, **fields):
        fields = {"classes": ("red", "green", "blue"), "weeds": ("green", "blue"), "gsd_mm": 2.0} | fields
        bundle = Bundle(Manifest(name="colours", task="mask", engine="colours", **fields), {})
        tiling = tiling or Tiling(((128, 160),), margin=16, align=16, free=True)
        super().__init__(bundle, resources or Resources(), tiling, STRIDE)
        self.reach = reach

    def score_tile(self, tile):
        cells = tile[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].transpose(2, 0, 1)
        scores = cells.astype(float)
        if self.reach:  # context that wraps around the tile, so a margin that is too thin shows
            scores = sum(np.roll(scores, shift, axis) for shift in (-self.reach, self.reach) for axis in (1, 2)) / 4
        return TileScores(scores.astype(np.uint8), cells[1] != NOVEL[1])


def ground(height, width, colour=RED):
    return np.full((height, width, 3), colour, np.uint8)
