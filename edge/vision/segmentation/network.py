"""The engine of the networks that score every cell in one pass: those of leaves, and version 1's weed models."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.graph_model import ALIGN_PX, GraphModel, GraphSettings
from edge.vision.segmentation.pixel_model import TileScores
from edge.vision.segmentation.upsampling import enlarge

CELL_PX = ALIGN_PX  # novelty is judged in cells of this side


class MaskSettings(GraphSettings, frozen=True, kw_only=True):
    most_novelty: float | None = msgspec.field(default=None, name="strangest")  # ground above it is not seen


class MaskModel(GraphModel):
    """The graph gives uint8 scores and the novelty of each cell."""

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        self._settings = bundle.settings(MaskSettings)
        super().__init__(bundle, resources, self._settings)
        bundle.require(len(self._any_shape.output_shapes) == 2, "its graph does not give scores and novelty")

    def score_tile(self, tile: Picture) -> TileScores:
        scores, novelty = self.run_tile(tile)
        if self._settings.most_novelty is None or (known := novelty <= self._settings.most_novelty).all():
            return TileScores(scores)
        return TileScores(scores, enlarge(known.view(np.uint8), CELL_PX // self.stride).view(np.bool_))

    def run_tile(self, tile: Picture) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        height, width, _ = tile.shape
        scores, novelty = self.run_graph(tile)
        fits = scores.dtype == np.uint8 and np.shape(novelty) == (height // CELL_PX, width // CELL_PX)
        self._require(fits, "its graph's outputs have the wrong type or shape")
        return scores, novelty
