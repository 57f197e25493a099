"""The SPN engine behind the tiler."""

import numpy as np

from edge.bundle.archive import Bundle
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.pixel_model import PixelModel, TileScores
from edge.vision.spn.classifier import SpnClassifier
from edge.vision.spn.features import segment
from edge.vision.spn.planes import CELL_PX
from edge.vision.tiling.tiles import Tiling

LARGEST_TILE_PX = 1608, 1464  # a 4000×3000 frame in six; larger tiles lose more in the cache than they save in margins


class SpnModel(PixelModel):
    same_scale = 1.3  # training covers more than this, and resampling costs more than the whole model

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        self.classifier = SpnClassifier.unpack(bundle)
        self.layout = self.classifier.settings.layout
        step_px = self.layout.step_px
        margin_px = (max(self.layout.context_steps, default=0) + 1) * step_px
        height, width = (max(side, 3 * margin_px) // step_px * step_px for side in LARGEST_TILE_PX)
        # Besides the planes: the words' sums, a blurred copy, the features and the projections, as float32.
        first, *rest = map(len, self.classifier.classes.projections)
        floats = 3 * first + sum(rest)
        tiling = Tiling(
            shapes=((height, width),),
            margin=margin_px,
            align=step_px,
            free=True,
            bytes_per_pixel=2 + -(-4 * floats // step_px**2),
        )
        super().__init__(bundle, resources, tiling, CELL_PX)

    def score_tile(self, tile: Picture) -> TileScores:
        segments = segment(tile, self.layout)
        probabilities, familiar = self.classifier.classify(segments)
        scores, labels = (255 * probabilities + 0.5).astype(np.uint8, order="C"), segments.labels.astype(np.intp)
        return TileScores(scores.take(labels, axis=1), familiar.take(labels))
