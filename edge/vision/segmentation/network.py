"""The engine of the networks that score every cell in one pass: those of leaves, and version 1's weed models."""

import msgspec
import numpy as np

from edge.bundle.archive import Bundle
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.graph_model import ALIGN_PX, GraphModel, GraphSettings
from edge.vision.segmentation.pixel_model import TileScores
from edge.vision.segmentation.upsampling import enlarge

CELL_PX = ALIGN_PX  # novelty is judged in cells of this side


class MaskSettings(GraphSettings, frozen=True, kw_only=True):
    most_novelty: float | None = msgspec.field(default=None, name="strangest")  # ground above it is not seen


class MaskModel(GraphModel):
    """The graph gives uint8 scores and, in version 1's weed models, the novelty of each cell."""

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        settings = bundle.settings(MaskSettings)
        super().__init__(bundle, resources, settings)
        self._most_novelty = settings.most_novelty

    def score_tile(self, tile: Picture) -> TileScores:
        scores, *novelty = self.run_graph(tile)
        self._require(scores.dtype == np.uint8, "its graph's scores are not bytes")
        if self._most_novelty is None:
            return TileScores(scores)
        cells = (1, tile.shape[0] // CELL_PX, tile.shape[1] // CELL_PX)
        self._require(np.shape(novelty) == cells, "its graph does not give each cell's novelty")
        known = novelty[0] <= self._most_novelty
        return TileScores(scores, enlarge(known.view(np.uint8), CELL_PX // self.stride).view(np.bool_))
